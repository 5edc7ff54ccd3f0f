# Included by testsuite.mk, after unit.mk.

FAULTS_BUILD := $(TEST_BUILD)/jitsym.faults
SWEEP_SOURCES := $(addprefix testsuite/jitsym.faults/,sweep.c injector.c scenarios.c views.c \
    leftovers.c)
TEST_PARTS += $(SWEEP_SOURCES)

# All three libraries as one object, whose calls into libc go to injector.c.
SWEEP_WRAPPED_CALLS := malloc calloc realloc free mmap munmap timer_create timer_delete atexit \
    open openat close mkdirat mkdtemp write syscall ftruncate renameat fcntl flock faccessat getcwd \
    pipe2
$(FAULTS_BUILD)/libraries.o: $(LIBRARY_OBJECTS) $(OBJECT_LIBRARY_OBJECTS) $(INFER_OBJECTS)
	@mkdir -p $(@D)
	$(call step,LD) $(CC) -r -nostdlib $(SWEEP_WRAPPED_CALLS:%=-Wl,--wrap=%) $^ -o $@

$(FAULTS_BUILD)/program.obj: testsuite/jitsym.objects/program.src
	@mkdir -p $(@D)
	$(call step,CC) $(CC) -x c -c -g -fno-stack-protector $< -o $@

$(FAULTS_BUILD)/names.obj: testsuite/jitsym.objects/names.src
	@mkdir -p $(@D)
	$(call step,CXX) $(CXX) -x c++ -c -g -fPIC -fno-exceptions $< -o $@

$(FAULTS_BUILD)/compressed.obj: $(FAULTS_BUILD)/program.obj
	$(call step,OBJCOPY) objcopy --compress-debug-sections=zstd $< $@

$(FAULTS_BUILD)/maps.obj: testsuite/jitsym.objects/maps.ll
	@mkdir -p $(@D)
	$(call step,LLC) llc -O2 -filetype=obj $< -o $@

$(FAULTS_BUILD)/tally-lib.so: TEST_LDLIBS := -Wl,-soname,libopagent.so.1

# One of the unit tests, so that it runs under their sanitizers too.
UNIT_TESTS += $(FAULTS_BUILD)/sweep
$(FAULTS_BUILD)/sweep: $(call objects_of,$(SWEEP_SOURCES)) $(FAULTS_BUILD)/libraries.o \
    $(UNIT_SUPPORT) | $(addprefix $(FAULTS_BUILD)/,program.obj names.obj compressed.obj maps.obj \
    tally-lib.so)
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ -Wl,-z,now $(SYSTEM_LIBRARIES) -lcmocka \
	    $(INFER_LDLIBS_$(INFER_HOST))

$(UNIT_BUILD)/undo_test: $(UNIT_WRAPPED_LIBRARY)
$(UNIT_BUILD)/profiler_threads_test: UNIT_LDFLAGS := -Wl,--wrap=dladdr

UNIT_TESTS += $(FAULTS_BUILD)/churn
$(FAULTS_BUILD)/churn: $(UNIT_BUILD)/support/scratch_folder.o

# Built by the test that runs it. It takes nothing from CFLAGS, which may name another sanitizer.
# The amalgamation compiles in a fraction of the time.
$(FAULTS_BUILD)/churn-tsan: testsuite/jitsym.faults/churn.c testsuite/lib/jit.c \
    testsuite/unit/support/scratch_folder.c $(AMALGAMATION)/jitsym.c $(AMALGAMATION)/jitsym.h
	@mkdir -p $(@D)
	$(call step,CC) $(CC) $(PROJECT_CFLAGS) -g1 -fsanitize=thread $(filter %.c,$^) -o $@ $(SYSTEM_LIBRARIES)
