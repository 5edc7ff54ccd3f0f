# Included by testsuite.mk, after unit.mk.
$(UNIT_BUILD)/profiler_memory_test: $(UNIT_WRAPPED_LIBRARY)

# Its constructor calls the program's jitsym.
$(TEST_BUILD)/jitsym.profilers/loader: TEST_LDLIBS += -rdynamic
