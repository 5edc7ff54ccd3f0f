bench-programs: $(BUILD)/bench/stacks

$(BUILD)/bench/stacks.o: OBJECT_CFLAGS := -O2 -fomit-frame-pointer -fno-optimize-sibling-calls
$(BUILD)/bench/stacks: $(BUILD)/bench/stacks.o $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(STATIC_LINK_FLAGS) -o $@
