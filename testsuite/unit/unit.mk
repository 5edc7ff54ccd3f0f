# Each testsuite/unit/*_test.c is a cmocka program, run from the repository root with no arguments.

UNIT_BUILD := $(BUILD)/testsuite/unit
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard testsuite/unit/*_test.c))

# An archive, so that a test gets only the parts that it names. The reader comes without the
# files that need a real GDB.
UNIT_SUPPORT := $(UNIT_BUILD)/libsupport.a
$(UNIT_SUPPORT): $(patsubst %.c,$(BUILD)/%.o,$(wildcard testsuite/unit/support/*.c) \
    $(filter-out reader/plugin.c reader/host_gdb.c,$(wildcard reader/*.c)))
	@mkdir -p $(@D)
	$(Q)rm -f $@
	$(call step,AR) $(AR) rcs $@ $^

# A test may add objects as prerequisites, and set UNIT_LDFLAGS and UNIT_LDLIBS for itself.
$(UNIT_TESTS): %: %.o $(UNIT_SUPPORT) $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) $(UNIT_LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) \
	    -pthread -lcmocka -ldwarf -ldl $(UNIT_LDLIBS) -o $@

# The library as one object whose allocations go to support/allocator.c.
UNIT_WRAPPED_LIBRARY := $(UNIT_BUILD)/wrapped-library.o
$(UNIT_WRAPPED_LIBRARY): $(BUILD)/libjitsym.a
	@mkdir -p $(@D)
	$(call step,LD) $(CC) -r -nostdlib -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free \
	    -Wl,--whole-archive $< -o $@

$(UNIT_BUILD)/memory_test $(UNIT_BUILD)/merge_test: $(UNIT_WRAPPED_LIBRARY)
$(UNIT_BUILD)/eh_frame_test $(UNIT_BUILD)/tables_test: $(UNIT_WRAPPED_LIBRARY)
$(UNIT_BUILD)/instructions_test: UNIT_LDLIBS := -lZydis
