# libjitsym-object. Set LIBDWARF_PREFIX for a libdwarf that is not the system's.

OBJECT_LIBRARY := $(BUILD)/libjitsym-object.so
OBJECT_LIBRARY_OBJECTS := $(call objects_of,$(wildcard registrar/object/*.c) \
    registrar/support/code_bytes.c format/mangling.c)

LIBDWARF_FILE := $(if $(LIBDWARF_PREFIX),$(LIBDWARF_PREFIX)/lib/libdwarf.so,$(shell \
    $(CC) -print-file-name=libdwarf.so))
LIBDWARF_HEADER := $(firstword $(wildcard $(foreach folder,libdwarf-2 libdwarf-0 libdwarf .,\
    $(or $(LIBDWARF_PREFIX),/usr)/include/$(folder)/libdwarf.h)) \
    $(LIBDWARF_PREFIX:%=%/include/)libdwarf/libdwarf.h)

# libdwarf is opened by this name and not linked: libdwarf_glue.c says why.
LIBDWARF_NAME := $(if $(LIBDWARF_PREFIX),$(abspath $(LIBDWARF_PREFIX))/lib/)$(shell \
    readelf -d $(LIBDWARF_FILE) 2>/dev/null | sed -n 's/.*(SONAME).*\[\(.*\)\]/\1/p')
LIBDWARF_CFLAGS := -isystem $(dir $(LIBDWARF_HEADER)) -DJSYM_LIBDWARF_NAME='"$(LIBDWARF_NAME)"'
LINT_CFLAGS += $(LIBDWARF_CFLAGS)

# nodelete: the core keeps a callback into it.
OBJECT_LDLIBS := $(SYSTEM_LIBRARIES) -Wl,-z,nodelete
# A cross compiler finds the host's header even where the target has no libdwarf.
$(eval $(call optional_library,object,$(OBJECT_LIBRARY_OBJECTS),$(OBJECT_LDLIBS), \
    $(if $(LIBDWARF_NAME),$(LIBDWARF_HEADER),no-libdwarf.h), \
    libdwarf-dev,Registers ELF objects with jitsym and reads stack maps))
$(OBJECT_LIBRARY_OBJECTS): OBJECT_CFLAGS += $(LIBDWARF_CFLAGS)

# Programs that plug into LLVM. They need LLVM's headers, so `all` leaves them out.
LLVM_CONFIG ?= llvm-config
ORC_EXAMPLE := $(BUILD)/examples/orc
.PHONY: orc-example
orc-example: $(ORC_EXAMPLE)

$(ORC_EXAMPLE): examples/orc.cc
$(BUILD)/bench/orc_modules: bench/orc_modules.cc
$(ORC_EXAMPLE) $(BUILD)/bench/orc_modules: examples/orc_jit.h \
    $(addprefix include/jitsym/,jitlink.h llvm.h object.h) | $(OBJECT_LIBRARY)
	@mkdir -p $(@D)
	$(call step,CXX) $(CXX) -std=c++17 -Wall -Wextra $(filter -Werror,$(CFLAGS)) -Iinclude -I. \
	    -isystem $(shell $(LLVM_CONFIG) --includedir) $(CXXFLAGS) $(LDFLAGS) $(filter %.cc,$^) -o $@ \
	    -L$(BUILD) -Wl,-rpath,'$$ORIGIN/..' -ljitsym-object -ljitsym \
	    -Wl,-rpath,$(shell $(LLVM_CONFIG) --libdir) $(shell $(LLVM_CONFIG) --ldflags --libs --system-libs)
