# Each program is built twice, since optimisation decides where an activation lies.
INTERPRETER_TESTS := $(TEST_BUILD)/jitsym.interpreters
OPTIMISED_INTERPRETERS := $(addprefix $(INTERPRETER_TESTS)/,scenes-O2 walks-O2)
TEST_PROGRAMS += $(OPTIMISED_INTERPRETERS)

$(OPTIMISED_INTERPRETERS:=.o): $(BUILD)/%-O2.o: %.c
	@mkdir -p $(@D)
	$(call step,CC) $(CC) $(ALL_CFLAGS) -g -O2 -fomit-frame-pointer $(SIGN_RETURN_ADDRESSES) \
	    -MMD -MP -c $< -o $@

$(OPTIMISED_INTERPRETERS): %: %.o $(TEST_SUPPORT) $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(STATIC_LINK_FLAGS)
