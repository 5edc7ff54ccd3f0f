# Included by the top Makefile, after the optional libraries.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
AUTOLOADDIR ?= $(DATADIR)/gdb/auto-load
# If this is empty, it is GDB's folder for readers where PREFIX is GDB's, and else PREFIX/lib/gdb.
READERDIR ?=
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
