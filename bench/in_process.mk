BENCH_PROGRAMS += $(BUILD)/bench/in_process

$(BUILD)/bench/in_process.o: bench/in_process.cc
	@mkdir -p $(@D)
	$(CXX) -Iinclude -I. -Wall -Wextra $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/bench/in_process: $(BUILD)/bench/in_process.o $(BUILD)/bench/standard_function.o \
    $(BUILD)/libjitsym.a
	$(CXX) $(CFLAGS) $(LDFLAGS) $^ $(STATIC_LINK_FLAGS) -o $@
