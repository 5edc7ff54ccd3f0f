OBJECTS_TEST_BUILD := $(TEST_BUILD)/jitsym.objects
TEST_PARTS += testsuite/jitsym.objects/fuzz.c
TEST_PROGRAMS += $(ORC_EXAMPLE)

$(addprefix $(OBJECTS_TEST_BUILD)/,describe run) $(UNIT_BUILD)/stackmap_test: $(OBJECT_LIBRARY_OBJECTS)
$(OBJECTS_TEST_BUILD)/describe: TEST_LDLIBS := -Wl,--wrap=jitsym_cfa,--wrap=jitsym_saved,--wrap=jitsym_restored

# Built by the test that runs it. A sanitizer in CFLAGS would not mix with clang's, so it takes
# nothing from the rest of the build.
FUZZ_SOURCES := testsuite/jitsym.objects/fuzz.c $(addprefix registrar/object/,elf_file.c relocate.c \
    frame_rules.c stackmap.c stackmap_list.c stackmap_text.c)
$(OBJECTS_TEST_BUILD)/fuzz: $(FUZZ_SOURCES) $(wildcard registrar/object/*.h)
	@mkdir -p $(@D)
	clang $(PROJECT_CFLAGS) $(LIBDWARF_CFLAGS) -g -fsanitize=fuzzer,address,undefined \
	    -fno-sanitize-recover=all $(FUZZ_SOURCES) -o $@
