/* Eight threads run generated code, and from under it change their other functions, while listeners
 * and outputs come and go and the threads are cancelled and replaced.
 *
 *     churn [ROUNDS]        runs to an end, for the sanitizers
 *     churn race            the same, with a data race for ThreadSanitizer to find
 *     churn attach OUTPUT   runs until it is killed, and keeps OUTPUT on for a debugger */
#include "testsuite/lib/early_merges.h"
#include "testsuite/lib/jit.h"
#include "testsuite/unit/support/random.h"
#include "testsuite/unit/support/scratch_folder.h"

#include <jitsym/backtrace.h>
#include <jitsym/group.h>
#include <jitsym/lookup.h>
#include <jitsym/pieces.h>
#include <jitsym/profile.h>
#include <jitsym/source.h>
#include <jitsym/stats.h>
#include <jitsym/variables.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { WORKERS = 8, SLOTS = 24, SLOT_SIZE = 128, DEPTH = 3, LINES = 15, NAME_SIZE = 32 };
enum { ARENA_SIZE = WORKERS * SLOTS * SLOT_SIZE, CHANGES_IN_A_BATCH = 16, SPINS = 8000 };

struct slot {
    char name[NAME_SIZE]; /* empty if the slot is free; ends in the function's line */
    bool has_cold_piece;
    bool is_running;
};

static struct worker {
    char chain[DEPTH * NAME_SIZE]; /* the names of the functions that it calls, outermost first */
    unsigned calls[DEPTH];
    unsigned depth;
    unsigned serial;
    bool only_runs;
    bool is_in_batch;
    uint64_t random;
    pthread_t thread;
    struct slot slots[SLOTS];
} workers[WORKERS];

static _Thread_local struct worker *self;
static uint8_t *arena;
static const char *debugger_output;
static jitsym_types *common_types;
static atomic_ulong changes;

/* The threads' slots alternate, so that they share every symfile and table. */
static uint8_t *address_of(unsigned slot)
{
    return arena + (slot * WORKERS + (size_t)(self - workers)) * SLOT_SIZE;
}

static unsigned pick(unsigned bound)
{
    return (unsigned)random_below(&self->random, bound);
}

static unsigned pick_idle_slot(void)
{
    for (;;) {
        unsigned slot = pick(SLOTS);
        if (!self->slots[slot].is_running)
            return slot;
    }
}

/* Changes -------------------------------------------------------------------------------------- */

static long descend(long x);

static void describe_variable(struct code *code)
{
    jitsym_types *types = pick(2) ? common_types : jitsym_types_create();
    jitsym_type *word = jitsym_signed_type(types, "word", 8);

    jitsym_on_stack(code->builder, code->size, jitsym_local(code->builder, 0, "saved", word), -16);
    if (types != common_types)
        jitsym_types_release(types);
}

/* `file` may be NULL. */
static void begin_function(struct code *code, unsigned slot, const char *file)
{
    unsigned line = 1 + pick(LINES);

    self->slots[slot] = (struct slot){0};
    snprintf(self->slots[slot].name, NAME_SIZE, "jit_%td_%u_%u", self - workers, self->serial++,
             line);
    code_begin(code, self->slots[slot].name);
    code_line(code, file ? file : "sample.src", line);
    code_prologue(code, (uint8_t)line);
    if (!pick(4))
        describe_variable(code);
}

static void end_function(struct code *code)
{
    EMIT(code, "\xf3\x90\xf3\x90"); /* pause, pause: time for a debugger to catch it here */
    code_call(code, descend);
    code_epilogue(code);
}

static void commit_function(unsigned slot, const char *file)
{
    struct code code;

    begin_function(&code, slot, file);
    end_function(&code);
    code_install(&code, address_of(slot));
}

static void commit_with_source(unsigned slot)
{
    static const char text[] = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n13\n14\n15\n";
    jitsym_source *source;

    require_ok(jitsym_add_source("eval", text, strlen(text), &source));
    commit_function(slot, jitsym_source_file(source));
    require_ok(jitsym_release_source(source));
}

static void commit_pieces(unsigned slot)
{
    uint8_t *cold = address_of(slot) + ARENA_SIZE;
    struct code code;

    begin_function(&code, slot, NULL);
    EMIT(&code, "\x48\xb8"); /* mov rax, cold */
    code_emit(&code, &cold, sizeof cold);
    EMIT(&code, "\xff\xe0"); /* jmp rax */
    uint32_t hot_size = code.size;
    end_function(&code);
    jitsym_piece pieces[] = {
        {memcpy(address_of(slot), code.bytes, hot_size), hot_size},
        {memcpy(cold, code.bytes + hot_size, code.size - hot_size), code.size - hot_size}};
    require_ok(jitsym_commit_pieces(code.builder, pieces, 2));
    self->slots[slot].has_cold_piece = true;
}

static void commit_group(unsigned first)
{
    static const char object[] = "no debugger is here to read this";
    jitsym_group_member members[3];
    jitsym_group group = {sizeof group, members, 0, object, .object_size = sizeof object};
    struct code code;

    for (unsigned slot = first; slot < SLOTS && slot < first + 3; slot++) {
        if (self->slots[slot].is_running)
            continue;
        begin_function(&code, slot, NULL);
        end_function(&code);
        members[group.member_count++] = (jitsym_group_member){
            code.builder, memcpy(address_of(slot), code.bytes, code.size), code.size};
    }
    group.flags = !debugger_output && pick(2) ? JITSYM_SHOW_OBJECT : 0;
    require_ok(jitsym_commit_group(&group, NULL));
}

static void move_function(unsigned from)
{
    unsigned to = pick_idle_slot();

    if (to == from || !*self->slots[from].name || self->slots[from].has_cold_piece)
        return;
    memcpy(address_of(to), address_of(from), SLOT_SIZE);
    require_ok(jitsym_move(address_of(from), address_of(to)));
    self->slots[to] = self->slots[from];
    self->slots[from] = (struct slot){0};
}

static void remove_function(unsigned slot)
{
    if (*self->slots[slot].name && pick(2))
        require_ok(jitsym_remove(address_of(slot)));
    else
        require_ok(jitsym_remove_range(address_of(slot), SLOT_SIZE));
    self->slots[slot] = (struct slot){0};
}

/* The thread's own functions must be found. Another's may or may not be, but only whole. */
static void look_up(void)
{
    jitsym_location location = {.struct_size = sizeof location};
    unsigned slot = pick(SLOTS);
    char storage[4096];

    jitsym_status status = jitsym_lookup(address_of(slot) + 1, &location, storage, sizeof storage);
    require(!strcmp(status ? "" : location.name, self->slots[slot].name), "lookup of its own");
    if (!jitsym_lookup(arena + pick(2 * ARENA_SIZE), &location, storage, sizeof storage))
        require(location.line == strtoul(strrchr(location.name, '_') + 1, NULL, 10), "a lookup");
}

static int count_generated(void *count, const jitsym_stack_frame *frame)
{
    *(unsigned *)count += frame->kind == JITSYM_FRAME_GENERATED;
    return 0;
}

static void walk_the_stack(void)
{
    unsigned count = 0;

    require_ok(jitsym_backtrace(NULL, count_generated, &count));
    require(count == DEPTH, "a backtrace has every generated frame");
}

static void change_something(void)
{
    unsigned slot = pick_idle_slot();
    unsigned choice = pick(32);

    if (choice < 1)
        commit_with_source(slot);
    else if (choice < 5)
        commit_pieces(slot);
    else if (choice < 8)
        commit_group(slot);
    else if (choice < 14)
        move_function(slot);
    else if (choice < 22)
        remove_function(slot);
    else
        commit_function(slot, NULL);
    look_up();
    walk_the_stack();
    jitsym_count_arc(address_of(self->calls[0]), address_of(self->calls[1]));
    atomic_fetch_add_explicit(&changes, 1, memory_order_relaxed); /* hides no race */
}

/* Workers -------------------------------------------------------------------------------------- */

/* Each generated function calls this, so they can be chained in any order. */
static long descend(long x)
{
    if (self->depth < DEPTH) {
        ((jit_function *)address_of(self->calls[self->depth++]))(x);
        self->depth--;
    } else if (!self->only_runs) {
        change_something();
    }
    return x;
}

static void run_batch(void)
{
    char *names = self->chain;

    for (unsigned i = 0; i < DEPTH; i++) {
        unsigned slot = self->calls[i] = pick_idle_slot();
        if (!*self->slots[slot].name)
            commit_function(slot, NULL);
        self->slots[slot].is_running = true;
        names = stpcpy(stpcpy(names, self->slots[slot].name), " ");
    }
    for (unsigned i = 0; i < CHANGES_IN_A_BATCH; i++)
        descend(0);
    /* So that a debugger also catches threads inside the generated code. */
    self->only_runs = true;
    for (unsigned i = 0; debugger_output && i < SPINS; i++)
        descend(0);
    self->only_runs = false;
    for (unsigned i = 0; i < DEPTH; i++)
        self->slots[self->calls[i]].is_running = false;
}

static void *work(void *worker)
{
    for (self = worker;; pthread_testcancel()) {
        self->is_in_batch = true;
        run_batch();
        self->is_in_batch = false;
    }
    return NULL;
}

static void start_worker(struct worker *worker)
{
    require(pthread_create(&worker->thread, NULL, work, worker) == 0, "pthread_create");
}

static void cancel_worker(struct worker *worker)
{
    pthread_cancel(worker->thread);
    pthread_join(worker->thread, NULL);
    require(!worker->is_in_batch, "no call is a cancellation point");
}

/* Listeners and outputs ------------------------------------------------------------------------ */

static size_t heard; /* only the library's lock guards it */

static void hear_emitted(void *context, const jitsym_function *function)
{
    (void)context;
    heard += !!*jitsym_function_name(function);
}

static void hear_freed(void *context, const jitsym_function *function)
{
    (void)context;
    heard -= !!*jitsym_function_name(function);
}

static uint64_t count_live(void)
{
    jitsym_stats stats = {.struct_size = sizeof stats};

    require_ok(jitsym_get_stats(&stats));
    return stats.live_functions;
}

static void hear_settled(void *context)
{
    (void)context;
    require(heard == count_live(), "a listener hears every event");
    pthread_testcancel();
}

static void switch_outputs(uint64_t *random)
{
    static const char *const words[] = {"unwind", "symbol-table", "gdb",     "gdb-reader",
                                        "lldb",   "perf-map",     "jitdump", "pprof",
                                        "gprof",  "oprofile",     "folded"};
    size_t choices = debugger_output ? 2 : sizeof words / sizeof *words;
    char list[256];
    char *end = stpcpy(list, debugger_output ? debugger_output : "vtune");

    for (size_t i = 0; i < choices; i++)
        if (one_in(random, 3))
            end = stpcpy(stpcpy(end, ","), words[i]);
    require_ok(jitsym_configure(list));
}

static void await_changes(void)
{
    for (unsigned long goal = changes + 2UL * CHANGES_IN_A_BATCH; changes < goal;)
        sched_yield();
}

/* A second thread, so that switches and profiles also meet each other. */
static void *write_profiles(void *random)
{
    require_ok(jitsym_write_profiles());
    if (one_in(random, 2))
        switch_outputs(random);
    return NULL;
}

static void meddle(uint64_t round, bool races)
{
    jitsym_listener listener = {sizeof listener, .emitted = hear_emitted, .freed = hear_freed,
                                .settled = hear_settled};
    uint64_t random = round << 32;
    uint64_t other_random = ~random;
    jitsym_listener_id id;
    pthread_t writer;

    heard = 0;
    require_ok(jitsym_add_listener(&listener, JITSYM_REPLAY, &id));
    require(pthread_create(&writer, NULL, write_profiles, &other_random) == 0, "pthread_create");
    require_ok(jitsym_write_profiles());
    switch_outputs(&random);
    await_changes();
    for (int i = 0; races && i < 100; i++) {
        await_changes();
        require(heard < SIZE_MAX, "a read without the lock");
    }
    require_ok(jitsym_remove_listener(id));
    cancel_worker(&workers[round % WORKERS]);
    start_worker(&workers[round % WORKERS]);
    pthread_join(writer, NULL);
}

int main(int argc, char **argv)
{
    bool races = argc == 2 && strcmp(argv[1], "race") == 0;
    uint64_t rounds = races ? 1 : argc == 2 ? strtoul(argv[1], NULL, 10) : 16;
    uint64_t expected = 0;

    merge_early();
    debugger_output = argc == 3 ? argv[2] : NULL;
    if (debugger_output) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    } else {
        use_scratch_folder();
    }
    arena = jit_map(2 * (size_t)ARENA_SIZE);
    common_types = jitsym_types_create();
    require_ok(jitsym_configure(debugger_output));
    require_ok(jitsym_enable_lookup());
    require_ok(jitsym_start_arcs(0));
    for (uint64_t i = 0; i < WORKERS; i++) {
        workers[i].random = i << 32;
        start_worker(&workers[i]);
    }
    for (uint64_t round = 0; debugger_output || round < rounds; round++) {
        meddle(round, races);
        if (debugger_output && round == WORKERS) {
            puts("ready");
            fflush(stdout);
        }
    }

    for (struct worker *worker = workers; worker < workers + WORKERS; worker++) {
        cancel_worker(worker);
        for (const struct slot *slot = worker->slots; slot < worker->slots + SLOTS; slot++)
            expected += !!*slot->name + slot->has_cold_piece;
    }
    require(count_live() == expected, "the registry holds what the threads have left");
    require_ok(jitsym_configure("off"));
    require_ok(jitsym_remove_range(NULL, SIZE_MAX));
    jitsym_types_release(common_types);
    printf("1..1\nok 1 - eight threads of churn\n# %lu changes\n", changes);
    return EXIT_SUCCESS;
}
