TEST_PROGRAMS += $(BUILD)/bench/growth

$(addprefix $(TEST_BUILD)/jitsym.limits/,endless deep): $(BUILD)/bench/large_functions.o
$(TEST_BUILD)/jitsym.limits/endless: $(OBJECT_LIBRARY_OBJECTS)
