# host.c and its guests, linked in each of the ways that docs/coexistence.md lists.
NEIGHBOURS := $(TEST_BUILD)/jitsym.neighbours
NEIGHBOUR_PARTS := $(addprefix testsuite/jitsym.neighbours/,host.c guest_jitsym.c guest_foreign.c \
    guest_llvm.c)
TEST_PARTS += $(NEIGHBOUR_PARTS)
LLVM_CONFIG ?= llvm-config

$(call objects_of,$(NEIGHBOUR_PARTS)) $(NEIGHBOURS)/jit.o: OBJECT_CFLAGS += -g -O0 -U_FORTIFY_SOURCE \
    -fPIC -fvisibility=hidden
$(NEIGHBOURS)/guest_llvm.o: OBJECT_CFLAGS += -isystem $(shell $(LLVM_CONFIG) --includedir)
$(NEIGHBOURS)/jit.o: testsuite/lib/jit.c testsuite/lib/jit.h
	@mkdir -p $(@D)
	$(call step,CC) $(CC) $(ALL_CFLAGS) $(OBJECT_CFLAGS) -c $< -o $@

neighbour_client := $(NEIGHBOURS)/guest_jitsym.o $(NEIGHBOURS)/jit.o
neighbour_static := $(neighbour_client) $(BUILD)/libjitsym.a
neighbour_shared := $(neighbour_client) $(BUILD)/libjitsym.so
neighbour_foreign := $(NEIGHBOURS)/guest_foreign.o
neighbour_llvm := $(NEIGHBOURS)/guest_llvm.o
host_exports := $(foreach name,host_allocate leaf after_removal,-Wl,--export-dynamic-symbol=$(name))
llvm_libraries = $(shell $(LLVM_CONFIG) --ldflags --libs)
private_map := testsuite/jitsym.neighbours/private.map
private_flags := -Wl,--version-script=$(private_map)
symbolic_flags := -Wl,-Bsymbolic-functions

# $(call neighbour,NAME,INPUTS,VARIABLES): the variables hold flags, which come after the inputs.
define neighbour
TEST_PROGRAMS += $(NEIGHBOURS)/$(1)
$(NEIGHBOURS)/$(1): $(if $(filter %.so,$(1)),,$(NEIGHBOURS)/host.o) $(2)
	$$(call step,LD) $$(CC) $$(CFLAGS) $$(LDFLAGS) $(if $(filter %.so,$(1)),-shared,$$(host_exports)) -o $$@ \
	    $$(filter %.o %.a %.so,$$^) $(foreach flags,$(3),$$($(flags))) $(SYSTEM_LIBRARIES) \
	    -Wl,-rpath,$(abspath $(BUILD))
endef
llvm_then_jitsym = $(llvm_libraries) $(BUILD)/libjitsym.so

$(eval $(call neighbour,static.so,$(neighbour_static)))
$(eval $(call neighbour,static-too.so,$(neighbour_static)))
$(eval $(call neighbour,private.so,$(neighbour_static) $(private_map),private_flags))
$(eval $(call neighbour,shared.so,$(neighbour_shared)))
$(eval $(call neighbour,foreign.so,$(neighbour_foreign)))
$(eval $(call neighbour,foreign-symbolic.so,$(neighbour_foreign),symbolic_flags))
$(eval $(call neighbour,llvm.so,$(neighbour_llvm),llvm_libraries))

$(eval $(call neighbour,host,))
$(eval $(call neighbour,host-static,$(neighbour_static),STATIC_LINK_FLAGS))
$(eval $(call neighbour,host-static-unexported,$(neighbour_static)))
$(eval $(call neighbour,host-shared,$(neighbour_shared)))
$(eval $(call neighbour,host-foreign,$(neighbour_foreign),STATIC_LINK_FLAGS))
$(eval $(call neighbour,host-foreign-unexported,$(neighbour_foreign)))
$(eval $(call neighbour,host-foreign-static,$(neighbour_foreign) $(neighbour_static),STATIC_LINK_FLAGS))
$(eval $(call neighbour,host-static-foreign,$(neighbour_static) $(neighbour_foreign),STATIC_LINK_FLAGS))
$(eval $(call neighbour,host-foreign-shared,$(neighbour_foreign) $(neighbour_shared)))
$(eval $(call neighbour,host-static-llvm,$(neighbour_llvm) $(neighbour_static),STATIC_LINK_FLAGS llvm_libraries))
$(eval $(call neighbour,host-shared-llvm,$(neighbour_llvm) $(neighbour_shared),llvm_libraries))
$(eval $(call neighbour,host-refers,$(BUILD)/testsuite/lib/jit_list.o $(neighbour_llvm) $(neighbour_shared),llvm_libraries))
$(eval $(call neighbour,host-llvm-shared,$(neighbour_llvm) $(neighbour_client) | $(BUILD)/libjitsym.so,llvm_then_jitsym))

# The library itself, through each compiler's link-time optimiser and a linker that folds identical
# code. These take seconds, so the test that needs them builds them, and not with CFLAGS.
OPTIMISED_SOURCES := $(LIBRARY_OBJECTS:$(BUILD)/%.o=%.c) testsuite/lib/jit.c \
    $(addprefix testsuite/jitsym.neighbours/,host.c guest_jitsym.c)
$(NEIGHBOURS)/host-gcc: OPTIMISER := gcc -fuse-ld=gold -flto-partition=one
$(NEIGHBOURS)/host-clang: OPTIMISER := clang -fuse-ld=lld
$(NEIGHBOURS)/host-gcc $(NEIGHBOURS)/host-clang: $(NEIGHBOURS)/host-static
	$(call step,CC) $(OPTIMISER) $(PROJECT_CFLAGS) -O1 -flto -fvisibility=hidden \
	    -ffunction-sections -fdata-sections -Wl,--gc-sections -Wl,--icf=all \
	    $(OPTIMISED_SOURCES) $(host_exports) $(STATIC_LINK_FLAGS) -o $@
