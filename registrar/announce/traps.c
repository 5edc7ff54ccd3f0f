#include "registrar/announce/traps.h"

#include "registrar/core/lock.h"
#include "registrar/core/store.h"
#include "registrar/support/code_bytes.h"
#include "registrar/support/instructions.h"
#include "registrar/support/memory.h"

enum { LOOKAHEAD = 16 }; /* the longest instruction, or three traps */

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

static void note_line_start(void *context, const jitsym_line_row *row)
{
    struct jsym_range *offsets = context;

    if (row->offset <= offsets->end)
        offsets->start = row->offset;
}

/* Where an instruction is known to start, at or before `address`. Outside functions it is 0. */
static uintptr_t line_start(uintptr_t address)
{
    jitsym_function function;

    if (!jsym_store_first(address, address + 1, &function))
        return 0;
    struct jsym_range offsets = {0, address - function.start};
    jitsym_function_lines(&function, note_line_start, &offsets);
    return function.start + offsets.start;
}

/* A trap hides the length of its instruction, so nothing after one is known to be an operand. */
static bool is_operand(uintptr_t start, uintptr_t address)
{
    size_t offset = address - start;
    struct code code = read_code(start, offset + LOOKAHEAD);
    size_t at = 0;

    for (size_t length = 1; length && at < offset && at < code.size && !trap_in(&code, at);
         at += length)
        length = jsym_instruction_length(code.bytes + at, code.size - at);
    jsym_free(code.bytes);
    return at > offset;
}

uintptr_t jsym_find_breakpoint(struct jsym_range range, struct jsym_range parked)
{
    size_t size = range.end - range.start;
    struct code code = read_code(range.start, size + LOOKAHEAD);
    uintptr_t found = code.size < size ? range.start : 0;
    bool is_padding = false;

    for (size_t at = 0; at < size && !found; at += jsym_host_arch->instruction_alignment) {
        uintptr_t address = range.start + at;
        size_t trap = trap_in(&code, at);
        /* It takes three, since a breakpoint may stand beside an operand of the same value. */
        is_padding =
            trap && (is_padding || (trap_in(&code, at + trap) && trap_in(&code, at + 2 * trap)));
        if (!trap)
            continue;
        uintptr_t start = line_start(address);
        bool is_parked = parked.start <= address && address < parked.end;
        if ((start == address && !is_parked) ||
            !(is_padding || (start && is_operand(start, address))))
            found = address;
    }
    jsym_free(code.bytes);
    return found;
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
