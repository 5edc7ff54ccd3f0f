#include "registrar/debugger/traps.h"

#include "registrar/core/lock.h"
#include "registrar/core/store.h"
#include "registrar/support/code_bytes.h"
#include "registrar/support/instructions.h"
#include "registrar/support/memory.h"

struct code {
    uint8_t *bytes;
    size_t size; /* 0 if it cannot be read */
    bool has_breakpoint;
};

static struct code read_code(uintptr_t start, size_t size)
{
    struct code code = {.bytes = jsym_malloc(size)};

    jsym_hold_off_cancellation();
    if (code.bytes)
        code.size = jsym_read_protected(code.bytes, start, size);
    return code;
}

static size_t trap_in(const struct code *code, size_t offset)
{
    return offset < code->size ? jsym_trap_size(code->bytes + offset, code->size - offset) : 0;
}

/* JITs pad code, and fill freed memory, with runs of traps. */
static bool is_lone_trap(const struct code *code, size_t offset)
{
    size_t size = trap_in(code, offset);
    return size && !trap_in(code, offset + size) &&
           !(offset >= size && trap_in(code, offset - size));
}

static void look_at_row(void *context, const jitsym_line_row *row)
{
    struct code *code = context;
    code->has_breakpoint |= row->line && trap_in(code, row->offset);
}

bool jsym_has_breakpoint(const jitsym_function *function)
{
    struct code code = read_code(function->start, function->size);

    code.has_breakpoint = is_lone_trap(&code, 0);
    jitsym_function_lines(function, look_at_row, &code);
    jsym_free(code.bytes);
    return code.has_breakpoint;
}

bool jsym_has_trap(const jitsym_function *function)
{
    struct code code = read_code(function->start, function->size);
    size_t at = 0;

    while (at < code.size && !is_lone_trap(&code, at)) {
        size_t length = jsym_instruction_length(code.bytes + at, code.size - at);
        at += length ? length : 1;
    }
    jsym_free(code.bytes);
    return at < code.size || jsym_has_breakpoint(function);
}

struct trap_search {
    struct code code;
    struct jsym_range offsets;
    size_t at; /* where the next instruction starts */
};

/* Decoding goes astray after a trap, so it starts afresh with each line. */
static void search_up_to(struct trap_search *search, size_t end)
{
    struct code *code = &search->code;

    while (search->at < end && search->at < code->size) {
        size_t size = is_lone_trap(code, search->at) ? trap_in(code, search->at) : 0;
        size_t length = jsym_instruction_length(code->bytes + search->at, code->size - search->at);
        code->has_breakpoint |=
            jsym_ranges_overlap(search->offsets,
                                (struct jsym_range){search->at, search->at + size}) &&
            size;
        search->at += length ? length : 1;
    }
    search->at = end;
}

static void search_up_to_row(void *search, const jitsym_line_row *row)
{
    search_up_to(search, row->offset);
}

static void search_function(void *context, const jitsym_function *function)
{
    struct trap_search *search = context;
    struct jsym_range range = search->offsets;
    bool found = search->code.has_breakpoint;

    search->code = read_code(function->start, function->size);
    search->offsets.start -= range.start < function->start ? range.start : function->start;
    search->offsets.end -= function->start;
    search->at = 0;
    jitsym_function_lines(function, search_up_to_row, search);
    search_up_to(search, function->size);
    search->code.has_breakpoint |= found || !search->code.size;
    search->offsets = range;
    jsym_free(search->code.bytes);
}

bool jsym_may_have_breakpoint_in(struct jsym_range range)
{
    struct trap_search search = {.offsets = range};
    jitsym_function function;

    if (!jsym_store_first(range.start, range.end, &function))
        return jsym_count_traps(range);
    jsym_store_for_each(range.start, range.end, search_function, &search);
    return search.code.has_breakpoint;
}

size_t jsym_count_traps(struct jsym_range range)
{
    struct code code = read_code(range.start, range.end - range.start);
    size_t count = 0;

    for (size_t at = 0; at < code.size; at++)
        count += is_lone_trap(&code, at);
    jsym_free(code.bytes);
    return count;
}
