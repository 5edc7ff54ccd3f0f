# Optimised and with no frame pointers, so that only unwind rules lead through these programs.
STACK_TESTS := $(TEST_BUILD)/jitsym.stacks
STACK_PROGRAMS := $(STACK_TESTS)/walks $(STACK_TESTS)/sampled
TEST_PARTS += $(STACK_PROGRAMS:$(BUILD)/%=%.c)
TEST_PROGRAMS += $(STACK_PROGRAMS)

$(STACK_PROGRAMS:=.o): OBJECT_CFLAGS += -O2 -fomit-frame-pointer -fno-optimize-sibling-calls \
    -fasynchronous-unwind-tables $(SIGN_RETURN_ADDRESSES)
$(STACK_PROGRAMS): %: %.o $(TEST_BUILD)/jitsym.arch/generator.o $(TEST_SUPPORT) $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(STATIC_LINK_FLAGS) -Wl,-z,lazy

# Its PLT has no unwind rules, like that of lld or of a static program.
TEST_PROGRAMS += $(STACK_TESTS)/walks-bare-plt
$(STACK_TESTS)/walks-bare-plt: $(STACK_TESTS)/walks.o $(TEST_BUILD)/jitsym.arch/generator.o $(TEST_SUPPORT) \
    $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(STATIC_LINK_FLAGS) -Wl,--no-ld-generated-unwind-info

$(STACK_TESTS)/unloads: TEST_LDLIBS := -Wl,--export-dynamic-symbol=_dl_find_object
$(STACK_TESTS)/profiled-lib.so: $(BUILD)/libjitsym.a
$(STACK_TESTS)/profiled-lib.so: TEST_LDLIBS := $(BUILD)/libjitsym.a $(SYSTEM_LIBRARIES)
