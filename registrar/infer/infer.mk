# libjitsym-infer. It holds only the host's summaries; the tests and the benchmark link them all.

INFER_MACHINES := x86_64 aarch64
INFER_HOST := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
INFER_LDLIBS_x86_64 := -lZydis
INFER_HEADER_x86_64 := Zydis/Zydis.h
INFER_PACKAGE_x86_64 := libzydis-dev 4 or later
INFER_LDLIBS_aarch64 := -lcapstone
INFER_HEADER_aarch64 := registrar/infer/capstone.h
INFER_PACKAGE_aarch64 := libcapstone-dev 4 or 5

INFER_ALL_OBJECTS := $(call objects_of,$(wildcard registrar/infer/*.c))
INFER_ALL_LDLIBS := $(foreach machine,$(INFER_MACHINES),$(INFER_LDLIBS_$(machine)))
INFER_OBJECTS := $(addprefix $(BUILD)/registrar/support/,buffer.o memory.o) $(filter-out \
    $(patsubst %,$(BUILD)/registrar/infer/%.o,$(filter-out $(INFER_HOST),$(INFER_MACHINES))),$(INFER_ALL_OBJECTS))

ifneq ($(filter $(INFER_HOST),$(INFER_MACHINES)),)
$(eval $(call optional_library,infer,$(INFER_OBJECTS),$(INFER_LDLIBS_$(INFER_HOST)), \
    $(INFER_HEADER_$(INFER_HOST)),$(INFER_PACKAGE_$(INFER_HOST)), \
    Infers unwind rules for jitsym from machine code))
else
.PHONY: without-infer
all install: without-infer
without-infer:
	@echo "Left out libjitsym-infer, which knows only $(INFER_MACHINES)."
endif

# So that the refusal of a version is the only message.
$(BUILD)/registrar/infer/aarch64.o: OBJECT_CFLAGS += -Wfatal-errors
