# Targets: all, demo, check, lint, bench, install, uninstall, dist, amalgamation, clean.
# Settings: CC, CFLAGS, CPPFLAGS, LDFLAGS, PREFIX, DESTDIR, BUILD, GDB. V=1 prints the commands.

BUILD ?= build
GDB ?= $(if $(IS_CROSS_BUILD),gdb-multiarch,gdb)
CFLAGS ?= -O2 -g

# $(call step,LABEL) before a command prints the label and the target in its place, and $(Q) prints
# nothing. Both stand aside for V=1, -n and -s.
SHORT_OPTIONS := $(firstword -$(MAKEFLAGS))
Q := $(if $(filter 1,$(V))$(findstring n,$(SHORT_OPTIONS))$(findstring s,$(SHORT_OPTIONS)),,@)
step = $(if $(Q),@printf '  %-7s %s\n' $(1) $@;)

# As one word for the shell.
quote = '$(subst ','\'',$(1))'

# Make cannot name a file with one of these, and the tests give absolute paths to many tools.
ODD_CHARACTERS := " \# $$ % & ' ( ) * , : ; < = > ? [ \ ] ` { | }
is_odd = $(word 2,x$(1)x)$(strip $(foreach odd,$(ODD_CHARACTERS),$(findstring $(odd),$(1))))
ifneq ($(call is_odd,$(BUILD))$(if $(BUILD),,empty),)
$(error BUILD must be a path without spaces or any of $(ODD_CHARACTERS))
endif
ifneq ($(and $(filter check check-% bench,$(MAKECMDGOALS)),$(call is_odd,$(CURDIR))),)
$(error The tests and benchmarks need a checkout whose path has no spaces or any of $(ODD_CHARACTERS))
endif

version_part = $(shell sed -n 's/^.define JITSYM_VERSION_$(1) //p' include/jitsym.h)
VERSION := $(call version_part,MAJOR).$(call version_part,MINOR).$(call version_part,PATCH)
SOVERSION := 0
SONAME := libjitsym.so.$(SOVERSION)

PROJECT_CFLAGS := -std=c11 -D_GNU_SOURCE -Iinclude -I. -Wall -Wextra
ALL_CFLAGS = $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS)

# Since glibc 2.34, these are all part of libc.
SYSTEM_LIBRARIES := -pthread -ldl -lrt

# A program that links the static library must export the debugger's symbols: then they survive
# strip, and a JIT that is loaded later shares them.
STATIC_LINK_FLAGS := $(SYSTEM_LIBRARIES) -Wl,--export-dynamic-symbol=__jit_debug_descriptor \
    -Wl,--export-dynamic-symbol=__jit_debug_register_code \
    -Wl,--export-dynamic-symbol=__jitSymbolTable

objects_of = $(patsubst %.c,$(BUILD)/%.o,$(1))
FORMAT_OBJECTS := $(call objects_of,$(wildcard format/*.c))
# A folder of registrar/ with a .mk file is an optional library, which needs more than libc.
OPTIONAL_MAKEFILES := $(wildcard registrar/*/*.mk)
LIBRARY_SOURCES := $(filter-out $(addsuffix %,$(dir $(OPTIONAL_MAKEFILES))), \
    $(sort $(wildcard format/*.c registrar/*/*.c)))
LIBRARY_OBJECTS := $(call objects_of,$(LIBRARY_SOURCES))
READER_OBJECTS := $(filter-out %/cfi.o %/eh_frame.o,$(FORMAT_OBJECTS)) \
    $(call objects_of,$(wildcard reader/*.c))
LIBRARIES := $(BUILD)/libjitsym.a $(BUILD)/libjitsym.so
READER := $(BUILD)/jitsym-reader.so

.PHONY: all demo lint clean
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

include registrar/optional.mk $(OPTIONAL_MAKEFILES)
include agents/agents.mk
include command/command.mk
include examples/examples.mk
include packaging/amalgamation.mk packaging/install.mk
-include testsuite/testsuite.mk
-include bench/bench.mk

all: $(LIBRARIES) $(READER_IF_POSSIBLE) $(EXAMPLES)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(call step,CC) $(CC) $(ALL_CFLAGS) $(OBJECT_CFLAGS) -MMD -MP -c $< -o $@

$(LIBRARY_OBJECTS) $(READER_OBJECTS): OBJECT_CFLAGS := -fPIC -fvisibility=hidden

# The other builds below this one have dependency files of their own.
-include $(shell find $(BUILD)/ -mindepth 1 \( -name variant -o -name scratch \) -prune -o -type f -name '*.d' -print \
    2>/dev/null)

$(BUILD)/libjitsym.a: $(LIBRARY_OBJECTS)
	$(Q)rm -f $@
	$(call step,AR) $(AR) rcs $@ $^

# nodelete: the debugger and the fork handlers hold pointers into the library, so dlclose must leave
# it in place.
$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) registrar/libjitsym.map
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME) -Wl,-z,nodelete \
	    -Wl,--version-script=registrar/libjitsym.map $(LIBRARY_OBJECTS) $(SYSTEM_LIBRARIES) -o $@

$(BUILD)/libjitsym.so: $(BUILD)/$(SONAME)
	$(call step,LN) ln -sf $(SONAME) $@

# nodelete: what the reader has said once, it remembers from one jit-reader-load to the next.
$(READER): $(READER_OBJECTS) reader/reader.map
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete \
	    -Wl,--version-script=reader/reader.map $(READER_OBJECTS) -ldl -o $@

DEMO_SCRIPT := examples/tinyjit/demo.tiny
demo_options = -nx -q -batch -iex 'set debuginfod enabled off' -ex 'set breakpoint pending on' \
    -ex "break demo.tiny:$$(sed -n '/\# break here/=' $(DEMO_SCRIPT))" -ex $(1) -ex backtrace
# Only the ELF output has variables and inlined calls. The reader is built for the user to try next.
ifeq ($(IS_CROSS_BUILD),)
demo: $(READER) $(BUILD)/examples/tiny
	JITSYM=gdb $(GDB) $(call demo_options,run) --args $(BUILD)/examples/tiny $(DEMO_SCRIPT)
else
# The program runs under qemu-user, but the reader runs inside GDB.
HOST_CC ?= cc
HOST_BUILD ?= $(BUILD)/variant/host
demo: $(BUILD)/examples/tiny
	$(Q)$(MAKE) --no-print-directory CC='$(HOST_CC)' BUILD=$(HOST_BUILD) CFLAGS=-O2 CPPFLAGS= LDFLAGS= \
	    $(HOST_BUILD)/jitsym-reader.so
	JITSYM=gdb GDB='$(GDB)' examples/debug-emulated.sh $(MACHINE) $< $(DEMO_SCRIPT) \
	    $(call demo_options,continue) -ex kill
endif

SOURCE_FOLDERS := include format registrar reader agents command examples testsuite bench \
    gdb-scripts packaging
sources_named = $(sort $(shell find $(SOURCE_FOLDERS) -name '$(1)'))
lint:
	$(MAKE) BUILD=$(BUILD)/variant/lint CFLAGS='-O2 -Werror' all test-programs bench-programs \
	    $(BUILD)/variant/lint/amalgamation/jitsym.o
	clang-format --dry-run --Werror $(call sources_named,*.[ch]) $(call sources_named,*.cc)
	printf '%s\n' $(call sources_named,*.c) | xargs -P "$$(nproc)" -I{} \
	    clang-tidy --quiet {} -- $(PROJECT_CFLAGS) $(LINT_CFLAGS)
	flake8 $(call sources_named,*.py)
	mypy --cache-dir=$(BUILD)/mypy gdb-scripts bench tools
	.ci/layers.sh
	shellcheck -x bootstrap .ci/run .ci/*.sh $(call sources_named,*.sh)

clean:
	rm -rf $(BUILD)
