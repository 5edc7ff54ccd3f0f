ARCH_TESTS := $(TEST_BUILD)/jitsym.arch
TEST_PARTS += testsuite/jitsym.arch/generator.c
TEST_PROGRAMS += $(ARCH_TESTS)/passage

$(ARCH_TESTS)/generator.o: OBJECT_CFLAGS += -g -O0 -U_FORTIFY_SOURCE
$(ARCH_TESTS)/subjects: $(ARCH_TESTS)/generator.o

# On AArch64, the native frames around the generated ones sign their return addresses.
$(ARCH_TESTS)/passage.o: testsuite/jitsym.arch/passage.cc
	@mkdir -p $(@D)
	$(call step,CXX) $(CXX) -Iinclude -I. -Wall -Wextra $(CPPFLAGS) $(CFLAGS) \
	    $(SIGN_RETURN_ADDRESSES) -MMD -MP -c $< -o $@

# With the shared library, so that a test can preload libjitsym-infer.
$(ARCH_TESTS)/passage: $(ARCH_TESTS)/passage.o $(ARCH_TESTS)/generator.o $(TEST_SUPPORT) \
    $(BUILD)/libjitsym.so
	$(call step,LD) $(CXX) $(CFLAGS) $(LDFLAGS) -rdynamic -o $@ $^ -pthread -ldl \
	    -Wl,-rpath,$(abspath $(BUILD))
