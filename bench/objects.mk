# registrar/object/object.mk builds orc_modules; this runs it under GDB.
BENCH_PROGRAMS += $(BUILD)/bench/orc-listeners

.PHONY: $(BUILD)/bench/orc-listeners
$(BUILD)/bench/orc-listeners: $(BUILD)/bench/orc_modules
	$(call step,GEN) printf '#!/bin/sh\nexec python3 "%s" "%s" "%s"\n' \
	    '$(abspath bench/orc_modules.py)' '$(abspath $(BUILD))' '$(GDB)' > $@
	$(Q)chmod +x $@
