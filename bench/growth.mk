# Included by bench.mk.
BENCH_PROGRAMS += $(BUILD)/bench/growth

$(BUILD)/bench/growth: $(call objects_of,bench/growth.c bench/large_functions.c) $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(STATIC_LINK_FLAGS) -o $@
