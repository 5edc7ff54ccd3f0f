# Included by the top Makefile.
#
# Each testsuite/jitsym.TOPIC/NAME.c becomes the program $(BUILD)/testsuite/jitsym.TOPIC/NAME, linked
# with testsuite/lib/*.c and the static library. A NAME that ends in -lib becomes NAME.so instead.
# A topic that needs more has a .mk file, which can add to TEST_PROGRAMS, list sources that are no
# programs in TEST_PARTS, and give a program further objects, or its own TEST_LDLIBS.

# Scripts or topics to run, such as "core.exp jitsym.script". The default is all of them.
TESTS ?=
# If this names a gdbserver, the tests' programs run behind it.
GDBSERVER ?=
RUNTEST ?= runtest
TEST_BUILD := $(BUILD)/testsuite
TEST_SUPPORT := $(TEST_BUILD)/libsupport.a
TEST_SUPPORT_OBJECTS := $(call objects_of,$(wildcard testsuite/lib/*.c))
TEST_PROGRAMS :=
TEST_PARTS :=

-include testsuite/unit/unit.mk
-include $(wildcard testsuite/jitsym.*/*.mk)

TOPIC_SOURCES := $(filter-out $(TEST_PARTS),$(wildcard testsuite/jitsym.*/*.c))
TOPIC_LIBRARIES := $(patsubst %.c,$(BUILD)/%.so,$(filter %-lib.c,$(TOPIC_SOURCES)))
TOPIC_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(filter-out %-lib.c,$(TOPIC_SOURCES)))

# Unoptimised, so that every C frame and variable that a test asks for is there.
$(TOPIC_PROGRAMS:=.o) $(TEST_SUPPORT_OBJECTS): OBJECT_CFLAGS += -g -O0 -U_FORTIFY_SOURCE
$(TOPIC_LIBRARIES:.so=.o): OBJECT_CFLAGS += -g -O0 -U_FORTIFY_SOURCE -fPIC

$(TEST_SUPPORT): $(TEST_SUPPORT_OBJECTS)
	@mkdir -p $(@D)
	$(Q)rm -f $@
	$(call step,AR) $(AR) rcs $@ $^

$(TOPIC_PROGRAMS): %: %.o $(TEST_SUPPORT) $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(STATIC_LINK_FLAGS) \
	    $(TEST_LDLIBS)

$(TOPIC_LIBRARIES): %.so: %.o
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $(filter %.o,$^) $(TEST_LDLIBS)

.PHONY: check check-gdb check-unit test-programs
test-programs: $(UNIT_TESTS) $(TOPIC_PROGRAMS) $(TOPIC_LIBRARIES) $(TEST_PROGRAMS)

run_tests = @GDB='$(GDB)' GDBSERVER='$(GDBSERVER)' CC='$(CC)' RUNTEST='$(RUNTEST)' \
    UNIT_TESTS='$(abspath $(UNIT_TESTS))' testsuite/lib/run.sh '$(BUILD)' $(1)

check: all test-programs
	$(call run_tests,$(TESTS))

# Only the scripts that use GDB.
check-gdb: all test-programs
	$(call run_tests,--gdb $(TESTS))

check-unit: $(UNIT_TESTS)
	$(call run_tests,unit.exp)
