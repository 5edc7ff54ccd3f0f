# Included by the top Makefile, after the optional libraries.
#
# These paths must be absolute, without ", $, \, :, ; or control characters. `make uninstall` needs
# the same PREFIX, DATADIR and LIBDIR. It removes what installed-files lists, which a package may
# omit. After `make`, `make install` writes nothing in the build folder. With DESTDIR, links are
# relative, and no file mentions the staging folder.
#
# pkg-config escapes spaces and other special characters in paths, so clients must pass its output
# through `eval`. pkgconf 1.8 fails to escape parentheses.

PREFIX ?= /usr/local
# A link to the jitsym command.
BINDIR ?= $(PREFIX)/bin
# The libraries (soname libjitsym.so.0), the agents, pkgconfig/, cmake/jitsym/, and jitsym/jitsym.
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
# In jitsym/: jitsym.py, perf-mprotect.py and installed-files.
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
# The script, and GDB's link to it.
AUTOLOADDIR ?= $(DATADIR)/gdb/auto-load
# If this is empty, it is GDB's folder for readers where PREFIX is GDB's, and else PREFIX/lib/gdb.
READERDIR ?=
# Both targets run it if the loader's cache covers LIBDIR, unless it is empty or DESTDIR is set.
LDCONFIG ?= ldconfig

define newline


endef

INSTALL_SETTINGS := DESTDIR PREFIX LIBDIR INCLUDEDIR DATADIR AUTOLOADDIR READERDIR LDCONFIG GDB \
    BINDIR MANDIR BUILD VERSION SOVERSION STATIC_LINK_FLAGS AGENTS
install_setting = $(if $(findstring $(newline),$($(1))),$(error $(1) has a line break in it), \
    $(1)=$(call quote,$($(1))))
INSTALL_ENVIRONMENT = $(foreach name,$(INSTALL_SETTINGS),$(call install_setting,$(name)))

.PHONY: install uninstall dist
install: $(LIBRARIES) $(READER_IF_POSSIBLE)
	@$(INSTALL_ENVIRONMENT) packaging/install.sh $(call quote,$(filter %.so,$(READER_IF_POSSIBLE))) \
	    $(foreach name,$(OPTIONAL_LIBRARIES),$(name) $(call quote,$(DESCRIPTION_$(name))))

uninstall:
	@$(INSTALL_ENVIRONMENT) packaging/uninstall.sh

dist:
	@packaging/dist.sh $(BUILD) jitsym-$(VERSION)
