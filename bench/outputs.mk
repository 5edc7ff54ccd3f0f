# Included by bench.mk.
BENCH_PROGRAMS += $(BUILD)/bench/outputs

$(BUILD)/bench/outputs: $(call objects_of,bench/outputs.c bench/standard_function.c) \
    $(BUILD)/libjitsym.a | $(BUILD)/bench/outputs_collector.so
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(STATIC_LINK_FLAGS) -o $@

$(BUILD)/bench/outputs_collector.so: bench/outputs_collector.c
	@mkdir -p $(@D)
	$(call step,CC) $(CC) $(ALL_CFLAGS) $(LDFLAGS) -fPIC -shared $< -o $@
