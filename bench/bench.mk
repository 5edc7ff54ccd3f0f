# make bench [BENCH='section ...']. `python3 bench/run.py --help` lists the sections and options.
LLVM_CONFIG ?= llvm-config
llvm_include = -isystem $(shell $(LLVM_CONFIG) --includedir)
LINT_CFLAGS += $(llvm_include)

# Programs that print their own results.
BENCH_PROGRAMS :=
-include $(filter-out bench/bench.mk,$(wildcard bench/*.mk))

$(BUILD)/bench/workload: $(call objects_of,$(addprefix bench/,workload.c standard_function.c baseline.c)) \
    $(BUILD)/libjitsym.a
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(STATIC_LINK_FLAGS) -o $@

$(BUILD)/bench/orc_peer.o: OBJECT_CFLAGS = $(llvm_include)
$(BUILD)/bench/orc-peer: $(BUILD)/bench/orc_peer.o
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(shell $(LLVM_CONFIG) --ldflags --libs) -o $@

.PHONY: bench bench-programs
bench-programs: $(BUILD)/bench/workload $(BUILD)/bench/orc-peer $(BENCH_PROGRAMS)

bench: all bench-programs
	python3 bench/run.py --build $(BUILD) --gdb $(GDB) $(addprefix --program ,$(BENCH_PROGRAMS)) $(BENCH)
