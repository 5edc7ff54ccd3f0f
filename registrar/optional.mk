# What is built only if its dependency is there: the reader, and the optional libraries.
# Included by the top Makefile, before the .mk file of each optional library. That file ends with
#
#     $(eval $(call optional_library,NAME,OBJECTS,LDLIBS,HEADER,PACKAGE,DESCRIPTION))
#
# which makes libjitsym-NAME.so and jitsym-NAME.pc. `all` and `install` take them in if the compiler
# finds HEADER and LDLIBS, and otherwise name the missing PACKAGE.
# They use the core's exports alone, and list their own in NAME.map.

# The header alone is no proof: Debian's cross compilers find the host's.
has_package = $(shell $(CC) $(CPPFLAGS) $(LDFLAGS) -shared -include $(1) -x c /dev/null $(2) \
    -o /dev/null >/dev/null 2>&1 && echo yes)

.PHONY: without-reader
READER_IF_POSSIBLE := $(if $(call has_package,gdb/jit-reader.h),$(READER),without-reader)
without-reader:
	@echo "Left out jitsym-reader.so, which needs <gdb/jit-reader.h> from the gdb package."

OPTIONAL_LIBRARIES :=

define optional_library
$(2): OBJECT_CFLAGS := -fPIC -fvisibility=hidden

$(BUILD)/libjitsym-$(1).so.$(SOVERSION): $(2) $(BUILD)/libjitsym.so registrar/$(1)/$(1).map
	$$(call step,LD) $$(CC) $$(CFLAGS) $$(LDFLAGS) -shared -Wl,-soname,$$(@F) -Wl,-rpath,'$$$$ORIGIN' \
	    -Wl,--version-script=registrar/$(1)/$(1).map $(2) -L$(BUILD) -ljitsym $(3) -o $$@

$(BUILD)/libjitsym-$(1).so: $(BUILD)/libjitsym-$(1).so.$(SOVERSION)
	$$(call step,LN) ln -sf $$(<F) $$@

.PHONY: without-$(1)
without-$(1):
	@echo "Left out libjitsym-$(1), which needs $(strip $(5))."

ifeq ($(call has_package,$(4),$(3)),yes)
all install: $(BUILD)/libjitsym-$(1).so
OPTIONAL_LIBRARIES += $(1)
DESCRIPTION_$(1) := $(strip $(6))
else
all install: without-$(1)
endif
endef
