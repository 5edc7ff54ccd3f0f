OBJECTS_TEST_BUILD := $(TEST_BUILD)/jitsym.objects
TEST_PARTS += testsuite/jitsym.objects/fuzz.c
TEST_PROGRAMS += $(ORC_EXAMPLE)

$(addprefix $(OBJECTS_TEST_BUILD)/,constructor describe importers many run) \
    $(UNIT_BUILD)/stackmap_test: $(OBJECT_LIBRARY_OBJECTS)
$(addprefix $(OBJECTS_TEST_BUILD)/,constructor importers): TEST_LDLIBS := -rdynamic -Wl,--wrap=dlsym
$(OBJECTS_TEST_BUILD)/describe: TEST_LDLIBS := \
    -Wl,--wrap=jitsym_cfa,--wrap=jitsym_saved,--wrap=jitsym_restored,--wrap=jitsym_line

# Takes minutes, so `check` compares only a few objects.
.PHONY: check-listener
check-listener: all $(ORC_EXAMPLE)
	$(call run_tests,compare.exp)
check-listener: export ALL_OBJECTS := 1
