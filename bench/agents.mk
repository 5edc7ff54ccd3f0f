# Included by bench.mk.
BENCH_PROGRAMS += $(BUILD)/bench/agents/run

$(BUILD)/bench/agents/run: bench/agents.mk $(BUILD)/bench/agents/Busy.class $(BUILD)/bench/agents/busy-gemm
	$(call step,GEN) printf '#!/bin/sh\nexec python3 %s --build %s "$$@"\n' $(abspath bench/agents.py $(BUILD)) >$@
	$(Q)chmod +x $@

$(BUILD)/bench/agents/busy-gemm: $(BUILD)/bench/agents/busy_gemm.o
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) $^ -ldnnl -o $@
