# The tracing example twice more: with a helper that throws, and with library calls to leave out.
TRACER_TESTS := $(TEST_BUILD)/jitsym.examples/tracer
TEST_PARTS += testsuite/jitsym.examples/tracer-without.c
TEST_PROGRAMS += $(call on_x86_64,$(TRACER_TESTS)-throws $(TRACER_TESTS)-without)
TRACER_PARTS := $(TRACER_TESTS)-without.o $(TRACER_OBJECTS) $(BUILD)/libjitsym.a
TRACER_CALLS := as_at exact_lines computed_value begin_patch move_range
TRACER_LINK_FLAGS := $(STATIC_LINK_FLAGS) $(TRACER_CALLS:%=-Wl,--wrap=jitsym_%)

$(TRACER_TESTS)-throws.o: $(BUILD)/%.o: %.cc
	@mkdir -p $(@D)
	$(call step,CXX) $(CXX) -Iinclude -I. -Wall -Wextra $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(TRACER_TESTS)-throws: $(TRACER_TESTS)-throws.o $(TRACER_PARTS)
	$(call step,LD) $(CXX) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(TRACER_LINK_FLAGS)

$(TRACER_TESTS)-without: $(BUILD)/examples/tracer/main.o $(TRACER_PARTS)
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(TRACER_LINK_FLAGS)
