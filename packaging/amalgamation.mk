# Included by the top Makefile. The core library as one source file and one header.

AWK ?= awk
AMALGAMATION := $(BUILD)/amalgamation
OPTIONAL_HEADERS := $(addprefix include/jitsym/,infer.h jitlink.h llvm.h object.h stackmap.h)
CORE_HEADERS := include/jitsym.h $(filter-out $(OPTIONAL_HEADERS),$(sort $(wildcard include/jitsym/*.h)))
amalgamate = LC_ALL=C $(AWK) -f packaging/amalgamate.awk -v version=$(VERSION) -v part=$(1) $(2) >$@

.PHONY: amalgamation
amalgamation: $(AMALGAMATION)/jitsym.c $(AMALGAMATION)/jitsym.h

$(AMALGAMATION)/jitsym.h: $(CORE_HEADERS) packaging/amalgamate.awk LICENSE
	@mkdir -p $(@D)
	$(call step,GEN) $(call amalgamate,header,$(CORE_HEADERS))

$(AMALGAMATION)/jitsym.c: $(LIBRARY_SOURCES) $(wildcard format/*.h registrar/*/*.h) \
    include/jitsym.h packaging/amalgamate.awk packaging/switches.txt LICENSE
	@mkdir -p $(@D)
	$(call step,GEN) $(call amalgamate,source,$(LIBRARY_SOURCES))

# For `make lint`: with none of the project's flags.
$(AMALGAMATION)/jitsym.o: $(AMALGAMATION)/jitsym.c $(AMALGAMATION)/jitsym.h
	$(call step,CC) $(CC) -Wall -Wextra $(CFLAGS) -c $< -o $@
