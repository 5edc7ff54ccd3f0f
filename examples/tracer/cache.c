/* Holds the entry stub and then the traces, oldest first, with no gaps between those. */
#include "tracer.h"

#include <jitsym/patch.h>
#include <string.h>
#include <sys/mman.h>

/* So few that one small program fills the cache. */
enum { MAX_TRACES = 3, CACHE_SIZE = MAX_STUB_SIZE + MAX_TRACES * MAX_TRACE_SIZE };

static uint8_t *memory;
static uint8_t *free_space;
static const uint8_t *stub_jump;
static struct trace traces[MAX_TRACES];
static unsigned trace_count;

entry_stub *cache_open(void)
{
    int access = PROT_READ | PROT_WRITE | PROT_EXEC;

    memory = mmap(NULL, CACHE_SIZE, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    stub_jump = compile_stub(memory);
    free_space = memory + MAX_STUB_SIZE;
    trace_count = 0;
    return (entry_stub *)(uintptr_t)memory;
}

void cache_close(void)
{
    warn_on_error(jitsym_remove_range(memory, CACHE_SIZE));
    munmap(memory, CACHE_SIZE);
}

const struct trace *cache_find(unsigned pc)
{
    for (unsigned i = 0; i < trace_count; i++)
        if (traces[i].pc == pc)
            return &traces[i];
    return NULL;
}

/* Linking -------------------------------------------------------------------------------------- */

/* Returns false if a debugger's breakpoint is in the way. */
static bool patch_jump(uint8_t *site, const uint8_t *target)
{
    enum { JMP = 0xe9, JMP_SIZE = 5 };
    int32_t distance = (int32_t)(target - (site + JMP_SIZE));
    bool may_write = jitsym_begin_patch(site, JMP_SIZE) == JITSYM_OK;

    if (may_write) {
        site[0] = JMP;
        memcpy(site + 1, &distance, sizeof distance);
    }
    jitsym_end_patch();
    return may_write;
}

/* An exit that cannot be linked now still works, through the interpreter, and is tried again. */
void cache_link_exits(void)
{
    for (struct trace *trace = traces; trace < traces + trace_count; trace++)
        for (struct trace_exit *out = trace->exits; out < trace->exits + trace->exit_count; out++) {
            const struct trace *target = cache_find(out->pc);
            if (target && !out->is_linked)
                out->is_linked = patch_jump(trace->code + out->offset, target->code);
        }
}

/* Compacting ----------------------------------------------------------------------------------- */

/* Whether any trace from `first` on jumps to an older one than that. */
static bool has_link_below(const struct trace *first)
{
    for (const struct trace *trace = first; trace < traces + trace_count; trace++)
        for (unsigned i = 0; i < trace->exit_count; i++)
            if (trace->exits[i].is_linked && cache_find(trace->exits[i].pc) < first)
                return true;
    return false;
}

/* Drops the oldest trace, and more until no link leads to a dropped one. The rest move as one
 * block, so the jumps between them stay right. They hold no other relative address. */
static void compact(void)
{
    struct trace *kept = traces + 1;

    while (has_link_below(kept))
        kept++;
    trace_count -= (unsigned)(kept - traces);

    uint8_t *to = traces[0].code;
    uint8_t *from = trace_count ? kept->code : free_space;
    size_t size = (size_t)(free_space - from);

    /* Before the bytes are overwritten, since a debugger now takes its breakpoints out of them. */
    warn_on_error(jitsym_remove_range(to, (size_t)(from - to)));
    if (size) {
        memmove(to, from, size);
        warn_on_error(jitsym_move_range(from, size, to));
    }
    memmove(traces, kept, trace_count * sizeof *traces);
    for (unsigned i = 0; i < trace_count; i++)
        traces[i].code -= from - to;
    free_space = to + size;
}

/* Adding --------------------------------------------------------------------------------------- */

/* A side trace is entered from its parent's exit, and any other from the stub. */
static const uint8_t *find_jump_to(unsigned pc)
{
    for (const struct trace *trace = traces; trace < traces + trace_count; trace++)
        for (unsigned i = 0; i < trace->exit_count; i++)
            if (trace->exits[i].pc == pc)
                return trace->code + trace->exits[i].offset;
    return stub_jump;
}

void cache_add(const struct path *path, print_function *print)
{
    if (trace_count == MAX_TRACES)
        compact();

    struct trace *trace = &traces[trace_count];
    *trace = (struct trace){.pc = path->pcs[0], .code = free_space};
    compile_trace(trace, path, find_jump_to(trace->pc), print);
    free_space += trace->size;
    trace_count++;
}
