# Included by the top Makefile.

# The examples hold machine code: hello and tracer for x86-64, crash for AArch64 too, and tiny for
# each of its back ends.
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
IS_CROSS_BUILD := $(filter-out $(shell uname -m),$(MACHINE))
on_x86_64 = $(if $(filter x86_64,$(MACHINE)),$(1))
EXAMPLES := $(call on_x86_64,$(BUILD)/examples/hello $(BUILD)/examples/tracer/tracer) \
    $(if $(wildcard examples/tinyjit/$(MACHINE).c),$(BUILD)/examples/tiny)

TINY_MODULES := builtins bytecode code_arena compiler interpreter lexer main parser pool program \
    runtime source $(MACHINE)
TINY_OBJECTS := $(TINY_MODULES:%=$(BUILD)/examples/tinyjit/%.o)

$(TINY_OBJECTS): $(wildcard examples/tinyjit/*.h) include/jitsym.h
$(BUILD)/examples/hello.o: include/jitsym.h

$(BUILD)/examples/hello: $(BUILD)/examples/hello.o $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(STATIC_LINK_FLAGS)

# -rdynamic lets the gprof and pprof outputs name the C functions.
$(BUILD)/examples/tiny: $(TINY_OBJECTS) $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(ALL_CFLAGS) $(LDFLAGS) -rdynamic -o $@ $^ $(STATIC_LINK_FLAGS)

# -fexceptions lets a C++ exception from a helper pass through the interpreter.
TRACER_OBJECTS := $(patsubst %,$(BUILD)/examples/tracer/%.o,cache compiler interpreter program)
$(TRACER_OBJECTS): OBJECT_CFLAGS := -fexceptions
$(BUILD)/examples/tracer/tracer: $(BUILD)/examples/tracer/main.o $(TRACER_OBJECTS) $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(STATIC_LINK_FLAGS)

SIGN_RETURN_ADDRESSES := $(if $(filter aarch64,$(MACHINE)),-mbranch-protection=pac-ret)
EXAMPLES += $(if $(filter x86_64 aarch64,$(MACHINE)),$(BUILD)/examples/crash)
$(BUILD)/examples/crash.o: OBJECT_CFLAGS := $(SIGN_RETURN_ADDRESSES)
$(BUILD)/examples/crash: $(BUILD)/examples/crash.o $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(STATIC_LINK_FLAGS)
