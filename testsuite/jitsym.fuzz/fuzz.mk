# The libFuzzer targets: see docs/testing.md. They are built by the tests that run them. A sanitizer
# in CFLAGS would not mix with clang's, so they take nothing from the rest of the build.
#
# `make fuzz` alone runs all but build/fuzz/objects-fuzzer, which takes a folder of objects.
# Findings are written beside build/fuzz/NAME-corpus. To reproduce one, pass its path to
# build/fuzz/NAME-fuzzer.

FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_CFLAGS ?= -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_TARGETS := settings reader builder eh_frame perf_files infer
FUZZERS ?= $(FUZZ_TARGETS)
FUZZ_RUNS ?= 10000000
FUZZ_OPTIONS ?=
fuzz_objects = $(patsubst $(BUILD)/%,$(FUZZ_BUILD)/%,$(1))

TEST_PARTS += $(patsubst %,testsuite/jitsym.fuzz/%.c,$(FUZZ_TARGETS) oracle)

# Only the product's code guides the search. Tracing the comparisons helps with the binary
# formats, but would just slow the other targets down.
FUZZ_COVERAGE := -fsanitize=fuzzer-no-link
$(FUZZ_BUILD)/testsuite/unit/%.o $(FUZZ_BUILD)/testsuite/jitsym.fuzz/oracle.o: FUZZ_COVERAGE :=
$(call fuzz_objects,$(filter-out $(FORMAT_OBJECTS),$(LIBRARY_OBJECTS)) \
    $(call objects_of,$(addprefix testsuite/jitsym.fuzz/,builder.c settings.c))): \
    FUZZ_COVERAGE += -fno-sanitize-coverage=trace-cmp

$(FUZZ_BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(call step,CC) clang $(PROJECT_CFLAGS) $(LIBDWARF_CFLAGS) $(FUZZ_CFLAGS) $(FUZZ_COVERAGE) \
	    -MMD -MP -c $< -o $@

FUZZ_READER := $(call fuzz_objects,$(call objects_of,testsuite/unit/support/mock_gdb.c \
    $(filter-out reader/plugin.c reader/host_gdb.c,$(wildcard reader/*.c))))

$(FUZZ_BUILD)/reader-fuzzer: $(FUZZ_READER) $(call fuzz_objects,$(FORMAT_OBJECTS))
$(FUZZ_BUILD)/builder-fuzzer: $(FUZZ_READER) $(call fuzz_objects,$(LIBRARY_OBJECTS) \
    $(call objects_of,testsuite/jitsym.fuzz/oracle.c testsuite/unit/support/description.c))
$(FUZZ_BUILD)/settings-fuzzer: FUZZ_LDFLAGS := -Wl,--wrap=write,--wrap=jsym_block_write_signals,--wrap=jsym_unblock_write_signals
$(FUZZ_BUILD)/settings-fuzzer: $(call fuzz_objects,$(filter-out %/config.o,$(LIBRARY_OBJECTS)))
$(FUZZ_BUILD)/eh_frame-fuzzer: $(call fuzz_objects,$(LIBRARY_OBJECTS))
$(FUZZ_BUILD)/perf_files-fuzzer: $(call fuzz_objects,$(LIBRARY_OBJECTS) $(call objects_of, \
    $(addprefix command/,input.c perf_map.c jitdump.c inference.c symbol_file.c v8.c)))
$(FUZZ_BUILD)/infer-fuzzer: FUZZ_LDFLAGS := $(INFER_LDLIBS_$(INFER_HOST))
$(FUZZ_BUILD)/infer-fuzzer: $(call fuzz_objects,$(sort $(LIBRARY_OBJECTS) $(INFER_OBJECTS)))
$(FUZZ_TARGETS:%=$(FUZZ_BUILD)/%-fuzzer): $(FUZZ_BUILD)/%-fuzzer: $(FUZZ_BUILD)/testsuite/jitsym.fuzz/%.o
$(FUZZ_BUILD)/objects-fuzzer: $(call fuzz_objects,$(call objects_of,testsuite/jitsym.objects/fuzz.c \
    $(addprefix registrar/object/,elf_file.c expand.c relocate.c frame_rules.c stackmap.c stackmap_list.c \
    stackmap_text.c personality.c ranges.c supplement.c) registrar/debugger/batch_file.c \
    registrar/support/buffer.c registrar/support/memory.c))

$(FUZZ_BUILD)/%-fuzzer:
	$(call step,LD) clang $(FUZZ_CFLAGS) -fsanitize=fuzzer $(filter %.o,$^) $(FUZZ_LDFLAGS) -o $@

FUZZ_SEEDER := $(TEST_BUILD)/jitsym.fuzz/symfiles
$(FUZZ_SEEDER): $(BUILD)/testsuite/unit/support/description.o

.PHONY: fuzz
fuzz: $(FUZZERS:%=$(FUZZ_BUILD)/%-fuzzer) $(FUZZ_SEEDER)
	for name in $(FUZZERS); do \
	    testsuite/jitsym.fuzz/run.sh '$(BUILD)' $$name $(FUZZ_BUILD)/$$name-corpus \
	        -runs=$(FUZZ_RUNS) $(FUZZ_OPTIONS) || exit; done
