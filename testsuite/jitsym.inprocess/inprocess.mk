# One C++ program, linked with each unwinder.
EXCEPTIONS := $(TEST_BUILD)/jitsym.inprocess/exceptions
EXCEPTION_PROGRAMS := $(addprefix $(EXCEPTIONS)-,libgcc static-libgcc llvm)
EXCEPTION_CXX_OBJECTS := $(EXCEPTIONS).o $(TEST_BUILD)/jitsym.inprocess/handlers.o
EXCEPTION_OBJECTS := $(EXCEPTION_CXX_OBJECTS) $(TEST_BUILD)/jitsym.inprocess/cleanup.o
TEST_PARTS += testsuite/jitsym.inprocess/cleanup.c
TEST_PROGRAMS += $(EXCEPTION_PROGRAMS) $(EXCEPTIONS)-shared-jitsym

$(EXCEPTION_CXX_OBJECTS): $(BUILD)/%.o: %.cc
	@mkdir -p $(@D)
	$(call step,CXX) $(CXX) -Iinclude -I. -Wall -Wextra $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(EXCEPTIONS)-static-libgcc: UNWINDER := -static-libgcc -static-libstdc++
$(EXCEPTIONS)-llvm: UNWINDER := -l:libunwind.so.1
$(EXCEPTION_PROGRAMS): $(EXCEPTION_OBJECTS) $(TEST_SUPPORT) $(BUILD)/libjitsym.a
	$(call step,LD) $(CXX) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(STATIC_LINK_FLAGS) $(UNWINDER)

$(EXCEPTIONS)-shared-jitsym: $(EXCEPTION_OBJECTS) $(TEST_SUPPORT) $(BUILD)/libjitsym.so
	$(call step,LD) $(CXX) $(CFLAGS) $(LDFLAGS) -o $@ $^ -pthread -Wl,-rpath,$(abspath $(BUILD))

$(UNIT_BUILD)/lookup_test: $(UNIT_WRAPPED_LIBRARY)
