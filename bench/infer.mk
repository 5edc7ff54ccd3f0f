# Included by bench.mk.
BENCH_PROGRAMS += $(BUILD)/bench/infer-accuracy

$(BUILD)/bench/infer-accuracy: $(call objects_of,$(wildcard bench/infer/*.c)) $(INFER_ALL_OBJECTS) \
    $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(STATIC_LINK_FLAGS) $(INFER_ALL_LDLIBS) -ldwarf \
	    -lunicorn -o $@
