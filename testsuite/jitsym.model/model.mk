$(BUILD)/testsuite/jitsym.model/model: \
    $(patsubst %,$(BUILD)/testsuite/unit/support/%.o,description model workload)
