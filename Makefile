# Targets: all, demo, check, lint, bench, install, uninstall, dist, amalgamation, clean.
# Settings: CC, CFLAGS, CPPFLAGS, LDFLAGS, PREFIX, DESTDIR, BUILD, GDB.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
READERDIR ?= $(PREFIX)/lib/gdb
AUTOLOADDIR ?= $(DATADIR)/gdb/auto-load
BUILD ?= build
GDB ?= gdb
CFLAGS ?= -O2 -g

version_part = $(shell sed -n 's/^.define JITSYM_VERSION_$(1) //p' include/jitsym.h)
VERSION := $(call version_part,MAJOR).$(call version_part,MINOR).$(call version_part,PATCH)
SONAME := libjitsym.so.0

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
    $(sort $(wildcard format/*.c registrar/*.c registrar/*/*.c)))
LIBRARY_OBJECTS := $(call objects_of,$(LIBRARY_SOURCES))
READER_OBJECTS := $(FORMAT_OBJECTS) $(call objects_of,$(wildcard reader/*.c))
LIBRARIES := $(BUILD)/libjitsym.a $(BUILD)/libjitsym.so
READER := $(BUILD)/jitsym-reader.so

.PHONY: all demo lint install uninstall dist clean
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

include registrar/optional.mk $(OPTIONAL_MAKEFILES)
include examples/examples.mk
include packaging/amalgamation.mk
-include testsuite/testsuite.mk
-include bench/bench.mk

all: $(LIBRARIES) $(READER) $(EXAMPLES)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(OBJECT_CFLAGS) -MMD -MP -c $< -o $@

$(LIBRARY_OBJECTS) $(READER_OBJECTS): OBJECT_CFLAGS := -fPIC -fvisibility=hidden

-include $(shell find $(BUILD) -name '*.d' -not -path '$(BUILD)/variant/*' 2>/dev/null)

$(BUILD)/libjitsym.a: $(LIBRARY_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

# nodelete: the debugger and the fork handlers hold pointers into the library, so dlclose must leave
# it in place.
$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) registrar/libjitsym.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME) -Wl,-z,nodelete \
	    -Wl,--version-script=registrar/libjitsym.map $(LIBRARY_OBJECTS) $(SYSTEM_LIBRARIES) -o $@

$(BUILD)/libjitsym.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

# nodelete: what the reader has said once, it remembers from one jit-reader-load to the next.
$(READER): $(READER_OBJECTS) reader/reader.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete -Wl,--version-script=reader/reader.map \
	    $(READER_OBJECTS) -ldl -o $@

DEMO_SCRIPT := examples/tinyjit/demo.tiny
# GDB 14 to 16.2 get no lines through the reader, so there the demo uses the ELF output.
DEMO_OUTPUT = $(if $(shell $(GDB) --version | grep -E '^GNU.* (1[45]\.|16\.[0-2])[^ ]*$$'),gdb,gdb-reader)
demo: $(READER) $(BUILD)/examples/tiny
	JITSYM=$(DEMO_OUTPUT) $(GDB) -nx -q -batch -iex 'set debuginfod enabled off' \
	    -ex "jit-reader-load $(abspath $(READER))" -ex 'set breakpoint pending on' \
	    -ex "break demo.tiny:$$(sed -n '/# break here/=' $(DEMO_SCRIPT))" -ex run -ex backtrace \
	    --args $(BUILD)/examples/tiny $(DEMO_SCRIPT)

SOURCE_FOLDERS := include format registrar reader examples testsuite bench gdb-scripts packaging
sources_named = $(sort $(shell find $(SOURCE_FOLDERS) -name '$(1)'))
lint:
	$(MAKE) BUILD=$(BUILD)/variant/lint CFLAGS='-O2 -Werror' all test-programs bench-programs \
	    $(BUILD)/variant/lint/amalgamation/jitsym.o
	clang-format --dry-run --Werror $(call sources_named,*.[ch]) $(call sources_named,*.cc)
	printf '%s\n' $(call sources_named,*.c) | xargs -P "$$(nproc)" -I{} \
	    clang-tidy --quiet {} -- $(PROJECT_CFLAGS) $(LINT_CFLAGS)
	flake8 $(call sources_named,*.py)
	mypy --cache-dir=$(BUILD)/mypy gdb-scripts bench
	shellcheck bootstrap .ci/run $(call sources_named,*.sh)

PUBLIC_HEADERS := $(patsubst include/%,%,$(wildcard include/*.h include/jitsym/*.h))
SCRIPTS := $(patsubst gdb-scripts/%,%,$(wildcard gdb-scripts/*.py gdb-scripts/jitsym_gdb/*.py))
SCRIPTDIR = $(DATADIR)/jitsym
AUTOLOAD_LINK = $(AUTOLOADDIR)$(LIBDIR)/libjitsym.so.$(VERSION)-gdb.py

install: $(LIBRARIES) $(READER)
	for header in $(PUBLIC_HEADERS); do \
	    install -D -m 644 include/$$header "$(DESTDIR)$(INCLUDEDIR)/$$header" || exit; done
	install -D -m 644 $(BUILD)/libjitsym.a "$(DESTDIR)$(LIBDIR)/libjitsym.a"
	install -m 755 $(BUILD)/$(SONAME) "$(DESTDIR)$(LIBDIR)/libjitsym.so.$(VERSION)"
	ln -sf libjitsym.so.$(VERSION) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libjitsym.so"
	install -D -m 755 $(READER) "$(DESTDIR)$(READERDIR)/jitsym-reader.so"
	for script in $(SCRIPTS); do \
	    install -D -m 644 gdb-scripts/$$script "$(DESTDIR)$(SCRIPTDIR)/$$script" || exit; done
	ln -sfr "$(DESTDIR)$(READERDIR)/jitsym-reader.so" "$(DESTDIR)$(SCRIPTDIR)/jitsym-reader.so"
	mkdir -p "$(DESTDIR)$(AUTOLOADDIR)$(LIBDIR)"
	ln -sfr "$(DESTDIR)$(SCRIPTDIR)/jitsym.py" "$(DESTDIR)$(AUTOLOAD_LINK)"
	sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
	    -e 's|@READERDIR@|$(READERDIR)|; s|@VERSION@|$(VERSION)|' \
	    -e 's|@STATIC_LINK_FLAGS@|$(STATIC_LINK_FLAGS)|' jitsym.pc.in | \
	    install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/jitsym.pc"

uninstall:
	for header in $(PUBLIC_HEADERS); do rm -f "$(DESTDIR)$(INCLUDEDIR)/$$header"; done
	for file in libjitsym.a libjitsym.so $(SONAME) libjitsym.so.$(VERSION) pkgconfig/jitsym.pc; do \
	    rm -f "$(DESTDIR)$(LIBDIR)/$$file"; done
	rm -f "$(DESTDIR)$(READERDIR)/jitsym-reader.so" "$(DESTDIR)$(AUTOLOAD_LINK)"
	rm -f "$(DESTDIR)$(SCRIPTDIR)/jitsym.py" "$(DESTDIR)$(SCRIPTDIR)/jitsym-reader.so"
	rm -rf "$(DESTDIR)$(SCRIPTDIR)/jitsym_gdb"
	for folder in "$(DESTDIR)$(INCLUDEDIR)/jitsym" "$(DESTDIR)$(SCRIPTDIR)"; do \
	    [ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=jitsym-$(VERSION)/ -o $(BUILD)/jitsym-$(VERSION).tar.gz HEAD

clean:
	rm -rf $(BUILD)
