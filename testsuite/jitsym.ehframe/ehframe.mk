$(TEST_BUILD)/jitsym.ehframe/judge: TEST_LDLIBS := -ldwarf
