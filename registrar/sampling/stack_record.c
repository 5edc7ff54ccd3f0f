#include "registrar/sampling/stacks.h"

#include "registrar/backtrace/objects.h"
#include "registrar/backtrace/walk.h"
#include "registrar/lookup/copies.h"
#include "registrar/sampling/sampler.h"
#include "registrar/sampling/tables.h"
#include "registrar/support/hash.h"

#include <pthread.h>
#include <sys/auxv.h>

enum { STACK_TABLE_CAPACITY = 500000, WORKSPACES = 8, RECENT_FRAMES = 16, NAME_STORAGE = 16384 };

/* The handler may run on a fiber's small stack, so it keeps its data here. */
struct workspace {
    struct jsym_walk walk;
    char storage[NAME_STORAGE];
    uint32_t frames[JITSYM_MAX_SAMPLED_FRAMES];

    /* The rest is cleared for each sample. */
    struct jsym_bank *bank;
    bool is_full, is_too_deep;
    uint32_t depth;
    uintptr_t innermost_address;
    uintptr_t latest_header;
    uint32_t latest_object;
    struct {
        const void *pc;
        uint32_t frame;
    } recent[RECENT_FRAMES];
};

static struct workspace workspaces[WORKSPACES];
static atomic_bool workspace_is_taken[WORKSPACES];
static unsigned stack_holds;

static uint64_t halves(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static uint32_t store_pair(struct workspace *w, uint64_t first, uint64_t second)
{
    uint32_t number = w->is_full ? 0 : jsym_bank_number(w->bank, first, second);

    w->is_full = !number;
    return number;
}

static uint32_t store_text(struct workspace *w, const char *text)
{
    uint32_t rest = 0;

    for (size_t end = strlen(text); end;) {
        size_t start = (end - 1) / sizeof(uint64_t) * sizeof(uint64_t);
        uint64_t bytes = 0;
        memcpy(&bytes, text + start, end - start);
        rest = store_pair(w, bytes, rest);
        end = start;
    }
    return rest;
}

static uint32_t store_source_frame(struct workspace *w, const jitsym_location *at, uint32_t inlined)
{
    uint32_t path =
        at->file ? store_pair(w, store_text(w, at->directory), store_text(w, at->file)) : 0;

    return store_pair(w, halves(store_text(w, at->name), path), halves(inlined, at->line));
}

static uint32_t store_label(struct workspace *w, const char *label)
{
    return store_source_frame(w, &(jitsym_location){.name = label}, 0);
}

static uint32_t store_native_frame(struct workspace *w, uintptr_t pc)
{
    struct jsym_loaded_object object;

    if (!jsym_find_loaded_object(pc, &w->walk.pages, &object))
        return store_label(w, "[unknown]");
    if (object.header != w->latest_header) {
        uint32_t fingerprint = jsym_object_fingerprint(&object, &w->walk.pages);
        w->latest_header = object.header;
        w->latest_object =
            store_pair(w, halves(store_text(w, object.path), fingerprint), object.bias);
    }
    return store_pair(w, pc, halves(JSYM_NATIVE_FRAME, w->latest_object));
}

static uint32_t store_code_frame(struct workspace *w, const jitsym_stack_frame *frame)
{
    jitsym_location first = {.struct_size = sizeof first};
    uint32_t number = 0;

    if (frame->kind == JITSYM_FRAME_NATIVE ||
        jitsym_lookup(frame->pc, &first, w->storage, sizeof w->storage))
        return store_native_frame(w, (uintptr_t)frame->pc);
    for (const jitsym_location *at = &first; at; at = at->inlined_into)
        number = store_source_frame(w, at, number);
    return number;
}

static uint32_t store_any_frame(struct workspace *w, const jitsym_stack_frame *frame)
{
    if (frame->kind == JITSYM_FRAME_INTERPRETED) {
        jitsym_location at = {
            .name = frame->name, .file = frame->file, .directory = "", .line = frame->line};
        return store_source_frame(w, &at, 0);
    }
    /* A deep stack is mostly recursion. */
    unsigned slot = jsym_hash_word((uintptr_t)frame->pc) % RECENT_FRAMES;
    if (!w->recent[slot].frame || w->recent[slot].pc != frame->pc) {
        w->recent[slot].pc = frame->pc;
        w->recent[slot].frame = store_code_frame(w, frame);
    }
    return w->recent[slot].frame;
}

static int take_frame(void *workspace, const jitsym_stack_frame *frame)
{
    struct workspace *w = workspace;

    w->is_too_deep = w->depth == JITSYM_MAX_SAMPLED_FRAMES;
    if (!w->depth && frame->kind == JITSYM_FRAME_GENERATED)
        w->innermost_address = (uintptr_t)frame->pc;
    if (!w->is_too_deep)
        w->frames[w->depth++] = store_any_frame(w, frame);
    return w->is_too_deep || w->is_full;
}

/* Returns false if there is no room. */
static bool store_stack(struct workspace *w, const void *context, uint64_t nanoseconds)
{
    uint32_t stack = 0;

    memset(&w->bank, 0, sizeof *w - offsetof(struct workspace, bank));
    w->bank = jsym_stacks.bank;
    if (!w->bank || !jsym_walk_from_context(&w->walk, context))
        return false;
    bool is_truncated = jsym_walk_frames(&w->walk, take_frame, w) || w->is_too_deep;
    if (is_truncated)
        stack = store_pair(w, store_label(w, "[truncated]"), 0);
    while (w->depth--)
        stack =
            store_pair(w, halves(stack, w->frames[w->depth]), w->depth ? 0 : w->innermost_address);
    if (w->is_full)
        return false;
    w->bank->entries[stack - 1].count += nanoseconds;
    if (is_truncated)
        jsym_nanoseconds_truncated += nanoseconds;
    return true;
}

static void record_stack(const void *context, uint64_t nanoseconds)
{
    unsigned i = 0;

    while (i < WORKSPACES && atomic_exchange(&workspace_is_taken[i], true))
        i++;
    if (i == WORKSPACES || !store_stack(&workspaces[i], context, nanoseconds))
        jsym_stacks.dropped += nanoseconds;
    if (i < WORKSPACES)
        workspace_is_taken[i] = false;
}

/* Calls each function that the handler reaches through a PLT. The loader needs some 3 KiB of stack
 * to bind one, which the interrupted thread may not have. */
static void bind_lazy_calls(void)
{
    static const char *volatile text = ""; /* or the compiler would leave out the calls */
    static char copy[2];
    struct jsym_pages pages = {0};
    struct jsym_loaded_object object;
    size_t length = strlen(text);

    memcpy(copy, text, length + 1);
    memset(copy + 1, 0, length);
    text = memchr(copy, 0, length) ? copy : text;
    jitsym_lookup(NULL, NULL, NULL, 0);
    jsym_probe_page(&pages, (uintptr_t)&pages);
    jsym_find_loaded_object(getauxval(AT_ENTRY), &pages, &object);
}

static jitsym_status hold_stacks(void)
{
    bind_lazy_calls();
    if (!jsym_stacks.bank && !jsym_counts_start(&jsym_stacks, STACK_TABLE_CAPACITY))
        return JITSYM_ERROR_NO_MEMORY;
    jitsym_status status = jsym_lookup_hold();
    if (!status && !stack_holds++)
        jsym_sampler_observe(record_stack);
    return status;
}

static void release_stacks(void)
{
    if (!--stack_holds)
        jsym_sampler_observe(NULL);
    jsym_lookup_release();
}

const struct jsym_stack_calls jsym_stack_calls = {
    hold_stacks, release_stacks, jsym_profile_add_stacks, jsym_profile_name_stacks};

static void free_workspaces(void)
{
    for (unsigned i = 0; i < WORKSPACES; i++)
        if (workspace_is_taken[i])
            workspace_is_taken[i] = false;
}

__attribute__((constructor(101))) static void free_workspaces_at_fork(void)
{
    pthread_atfork(NULL, NULL, free_workspaces);
}
