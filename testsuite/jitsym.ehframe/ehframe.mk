$(TEST_BUILD)/jitsym.ehframe/judge: TEST_LDLIBS := -ldwarf

$(TEST_BUILD)/jitsym.ehframe/takeover-lib.so: $(BUILD)/libjitsym.a
$(TEST_BUILD)/jitsym.ehframe/takeover-lib.so: TEST_LDLIBS := $(BUILD)/libjitsym.a
