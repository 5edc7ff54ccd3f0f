# Included by the top Makefile.

EXAMPLES := $(BUILD)/examples/hello $(BUILD)/examples/tiny

TINY_MODULES := builtins code_arena compiler lexer main parser pool program runtime source x86_64
TINY_OBJECTS := $(TINY_MODULES:%=$(BUILD)/examples/tinyjit/%.o)

$(TINY_OBJECTS): $(wildcard examples/tinyjit/*.h) include/jitsym.h
$(BUILD)/examples/hello.o: include/jitsym.h

$(BUILD)/examples/hello: $(BUILD)/examples/hello.o $(BUILD)/libjitsym.a
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(STATIC_LINK_FLAGS)

# -rdynamic lets the gprof and pprof outputs name the C functions.
$(BUILD)/examples/tiny: $(TINY_OBJECTS) $(BUILD)/libjitsym.a
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -rdynamic -o $@ $^ $(STATIC_LINK_FLAGS)

# Like hello, it holds x86-64 code.
EXAMPLES += $(BUILD)/examples/crash
$(BUILD)/examples/crash.o: OBJECT_CFLAGS := -fno-omit-frame-pointer
$(BUILD)/examples/crash: $(BUILD)/examples/crash.o $(BUILD)/libjitsym.a
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -rdynamic -o $@ $^ $(STATIC_LINK_FLAGS)
