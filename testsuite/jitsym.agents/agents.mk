# Included by testsuite.mk.

AGENT_TESTS := $(TEST_BUILD)/jitsym.agents
TEST_PROGRAMS += $(AGENT_TESTS)/Work.class $(AGENT_TESTS)/sgemm
TEST_PARTS += testsuite/jitsym.agents/sgemm.c

$(AGENT_TESTS)/work-lib.o: OBJECT_CFLAGS += $(JDK_CFLAGS)
$(AGENT_TESTS)/work-lib.so: TEST_LDLIBS := -ldl

# Unlike the other programs, it has no jitsym of its own.
$(AGENT_TESTS)/sgemm: testsuite/jitsym.agents/sgemm.c
	@mkdir -p $(@D)
	$(call step,CC) $(CC) $(ALL_CFLAGS) -g -O0 -U_FORTIFY_SOURCE $(LDFLAGS) $< -ldnnl -o $@
