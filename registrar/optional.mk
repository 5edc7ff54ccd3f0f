# Included by the top Makefile, before the .mk file of each optional library. That file ends with
#
#     $(eval $(call optional_library,NAME,OBJECTS,LDLIBS,HEADER,PACKAGE,DESCRIPTION))
#
# which makes libjitsym-NAME.so and jitsym-NAME.pc. `all` and `install` take them in if the compiler
# finds HEADER and LDLIBS, and otherwise name the missing PACKAGE.
# They use the core's exports alone.

# The header alone is no proof: Debian's cross compilers find the host's.
has_package = $(shell $(CC) $(CPPFLAGS) $(LDFLAGS) -shared -include $(1) -x c /dev/null $(2) \
    -o /dev/null >/dev/null 2>&1 && echo yes)

define optional_library
$(2): OBJECT_CFLAGS := -fPIC -fvisibility=hidden

$(BUILD)/libjitsym-$(1).so.0: $(2) $(BUILD)/libjitsym.so registrar/optional.map
	$$(CC) $$(CFLAGS) $$(LDFLAGS) -shared -Wl,-soname,$$(@F) -Wl,-rpath,'$$$$ORIGIN' \
	    -Wl,--version-script=registrar/optional.map $(2) -L$(BUILD) -ljitsym $(3) -o $$@

$(BUILD)/libjitsym-$(1).so: $(BUILD)/libjitsym-$(1).so.0
	ln -sf $$(<F) $$@

.PHONY: install-$(1) uninstall-$(1) without-$(1)
install-$(1): $(BUILD)/libjitsym-$(1).so
	install -D -m 755 $$<.0 "$(DESTDIR)$(LIBDIR)/libjitsym-$(1).so.$(VERSION)"
	ln -sf libjitsym-$(1).so.$(VERSION) "$(DESTDIR)$(LIBDIR)/libjitsym-$(1).so.0"
	ln -sf libjitsym-$(1).so.0 "$(DESTDIR)$(LIBDIR)/libjitsym-$(1).so"
	printf '%s\n' 'Name: jitsym-$(1)' 'Description: $(strip $(6))' 'Version: $(VERSION)' \
	    'Requires: jitsym' 'Libs: -L$(LIBDIR) -ljitsym-$(1)' > $(BUILD)/jitsym-$(1).pc
	install -D -m 644 $(BUILD)/jitsym-$(1).pc "$(DESTDIR)$(LIBDIR)/pkgconfig/jitsym-$(1).pc"

uninstall: uninstall-$(1)
uninstall-$(1):
	for suffix in so so.0 so.$(VERSION); do rm -f "$(DESTDIR)$(LIBDIR)/libjitsym-$(1).$$$$suffix"; done
	rm -f "$(DESTDIR)$(LIBDIR)/pkgconfig/jitsym-$(1).pc"

without-$(1):
	@echo "Left out libjitsym-$(1), which needs $(strip $(5))."

ifeq ($(call has_package,$(4),$(3)),yes)
all: $(BUILD)/libjitsym-$(1).so
install: install-$(1)
else
all install: without-$(1)
endif
endef
