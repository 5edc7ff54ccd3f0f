# The jitsym command. Included by the top Makefile, after the optional libraries.

COMMAND := $(BUILD)/jitsym
COMMAND_OBJECTS := $(call objects_of,$(wildcard command/*.c))
COMMAND_CFLAGS := -DJSYM_SONAME='"$(SONAME)"'

# The command uses the core's own ELF writer, so it links the static library, and inference with it.
ifneq ($(filter infer,$(OPTIONAL_LIBRARIES)),)
COMMAND_CFLAGS += -DJSYM_HAS_INFER
COMMAND_INFER_OBJECTS := $(filter-out $(LIBRARY_OBJECTS),$(INFER_OBJECTS))
COMMAND_LDLIBS := $(INFER_LDLIBS_$(INFER_HOST))
endif

$(COMMAND_OBJECTS): OBJECT_CFLAGS := $(COMMAND_CFLAGS)
LINT_CFLAGS += $(COMMAND_CFLAGS)

# launch.c finds the script and the agents through the last two.
$(COMMAND): $(COMMAND_OBJECTS) $(COMMAND_INFER_OBJECTS) $(BUILD)/libjitsym.a \
    | $(BUILD)/jitsym.py $(BUILD)/$(SONAME)
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(SYSTEM_LIBRARIES) $(COMMAND_LDLIBS) -o $@

$(BUILD)/jitsym.py:
	@mkdir -p $(@D)
	$(call step,LN) ln -sfr gdb-scripts/jitsym.py $@

all install: $(COMMAND)
