# Included by testsuite.mk.

INFER_TESTS := $(TEST_BUILD)/jitsym.infer
INFER_CLIENTS := $(BUILD)/examples/assemblers/with_asmjit $(BUILD)/examples/assemblers/with_xbyak
TEST_PROGRAMS += $(INFER_CLIENTS) $(BUILD)/bench/infer-accuracy

# By absolute path, as __FILE__ names the source of the generated code.
$(BUILD)/examples/assemblers/with_asmjit: CLIENT_LDLIBS := -lasmjit -pthread -lrt
$(INFER_CLIENTS): $(BUILD)/%: %.cc include/jitsym/infer.h | $(BUILD)/libjitsym-infer.so
	@mkdir -p $(@D)
	$(call step,CXX) $(CXX) -Iinclude -Wall -Wextra $(CPPFLAGS) $(CFLAGS) -g -O0 -U_FORTIFY_SOURCE \
	    $(LDFLAGS) $(abspath $<) -L$(BUILD) -Wl,-rpath,'$$ORIGIN/../..' \
	    -ljitsym-infer -ljitsym $(CLIENT_LDLIBS) -o $@

INFER_FIXTURES := $(addprefix $(INFER_TESTS)/,shapes summaries calls entries kernels loaded regex patterns gemm)
$(INFER_FIXTURES): $(INFER_ALL_OBJECTS)
$(INFER_FIXTURES): TEST_LDLIBS := $(INFER_ALL_LDLIBS)
$(INFER_TESTS)/calls: TEST_LDLIBS := $(INFER_ALL_LDLIBS) -lcmocka \
    -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
$(INFER_TESTS)/regex $(INFER_TESTS)/patterns: TEST_LDLIBS += -lpcre2-8
$(INFER_TESTS)/gemm: TEST_LDLIBS += -ldnnl
