BENCH_PROGRAMS += $(BUILD)/bench/in_process

$(BUILD)/bench/in_process.o: bench/in_process.cc
	@mkdir -p $(@D)
	$(call step,CXX) $(CXX) -Iinclude -I. -Wall -Wextra $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/bench/in_process: $(BUILD)/bench/in_process.o $(BUILD)/bench/standard_function.o \
    $(BUILD)/libjitsym.a
	$(call step,LD) $(CXX) $(CFLAGS) $(LDFLAGS) $^ $(STATIC_LINK_FLAGS) -o $@

# Without micromamba, the program says that it has not measured this one.
.PHONY: bench-libgcc
bench: bench-libgcc
bench-libgcc:
	$(call step,FETCH) testsuite/lib/install-conda.sh $(BUILD)/bench/libgcc lib/libgcc_s.so.1 \
	    'libgcc>=13' || [ $$? = 77 ]
