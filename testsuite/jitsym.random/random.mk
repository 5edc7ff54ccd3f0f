# The long campaign: `make check-random RUNS=1000 WAYS='elf script' GDB=gdb-18`.
RUNS ?= 1000
WAYS ?= elf reader script script-reader
RANDOM_FIXTURE := $(TEST_BUILD)/jitsym.random/restless
TEST_PARTS += testsuite/jitsym.random/compiler.c

$(RANDOM_FIXTURE): $(TEST_BUILD)/jitsym.random/compiler.o

.PHONY: check-random
check-random: $(READER) $(RANDOM_FIXTURE)
	@status=0; for way in $(WAYS); do \
	    testsuite/jitsym.random/drive.py --build '$(BUILD)' --fixture '$(RANDOM_FIXTURE)' \
	        --gdb '$(GDB)' --way $$way --seeds 1-$(RUNS) --jobs "$${JOBS:-$$(nproc)}" || status=1; \
	done; exit $$status
