/* LLVM's libunwind (14 to 19 at least) keeps a list of ranges, each with one FDE, and takes the
 * first that holds the pc. To keep the list short, one FDE stands for a whole run of pages. Its
 * rules are DWARF expressions: they read a number that we keep for each byte of code, and then the
 * row of rules that has this number.
 *
 * The expressions run outside any lock, and nothing tells when they are done. So a row never
 * changes, a function's numbers are its own, and nothing here is ever unmapped: the numbers of
 * removed code go back to the system and read as 0, which ends a backtrace.
 *
 * The expressions are plain DWARF, since libgcc_s runs them too: it gets its FDEs for backtrace()
 * and pthread_cancel from libunwind, which has the same _Unwind_Find_FDE. */
#include "registrar/unwind/pages.h"

#include "format/rules.h"
#include "registrar/support/hash.h"
#include "registrar/support/word_map.h"

#include <sys/mman.h>

enum {
    CODE_PAGE = 4096,
    WINDOW_PAGES = 256,
    WINDOW_BYTES = WINDOW_PAGES * CODE_PAGE,
    /* Larger functions are too few to make the list long, and their numbers would take room. */
    MAX_NUMBERED_BYTES = 16384,
    MAX_FRAME_ROWS = UINT16_MAX,
    RUN_CIE_BYTES = 1024
};

/* The registers that a callee preserves, and last the return address. */
static const uint8_t row_registers[] = {3, 6, 12, 13, 14, 15, 16};

struct frame_row {
    int64_t cfa_distance;
    int64_t cfa_is_from_rbp;
    int64_t from_cfa[sizeof row_registers]; /* 0: unchanged, or for the return address none */
};

struct run_fde {
    uint32_t length, cie_pointer;
    uint64_t start; /* never changes */
    _Atomic uint64_t size;
};

/* What we keep for an aligned WINDOW_BYTES of addresses. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): `numbers` goes back page by page */
struct code_window {
    uintptr_t start;
    struct {
        uint16_t functions;
        uint16_t run_pages; /* of the registered run that starts here; else 0 */
        uint8_t copy;       /* which of the two FDEs that is */
    } pages[WINDOW_PAGES];
    _Alignas(8) uint8_t cie[RUN_CIE_BYTES];
    /* A run is replaced by adding the other FDE first, so that its pages are never without one. */
    struct run_fde fdes[WINDOW_PAGES][2];
    uint16_t number_before; /* at least these zeros: the expressions can miss by one */
    _Alignas(CODE_PAGE) uint16_t numbers[WINDOW_BYTES + 1];
};

static struct jsym_word_map code_windows;      /* by start */
static struct jsym_word_map frame_row_numbers; /* by hash */
static struct frame_row *frame_rows;           /* the first stays zero */

static void *map_zeros(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* The expressions ------------------------------------------------------------------------------ */

#define PUT_OPS(out, ...) \
    jsym_put_bytes(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

/* Pushes the address of the frame's row.
 *
 * A caller's row is that of pc - 1, and an interrupted frame's is that of pc. An expression is not
 * told which it has, but a return address is still just below the stack pointer. That word is not
 * read across the start of a page, where the stack may have overflowed. */
static uint8_t *put_row_search(uint8_t *out, const struct code_window *window)
{
    enum { RSP = DW_OP_breg0 + 7, PC = DW_OP_breg0 + 16, MINUS_1 = 0x7f, MINUS_8 = 0x78 };

    out = jsym_put_uleb(PUT_OPS(out, PC, MINUS_1, RSP, 0, DW_OP_constu), CODE_PAGE - 1);
    out = PUT_OPS(out, DW_OP_and, DW_OP_lit0, DW_OP_eq, DW_OP_bra, 7, 0);
    out = PUT_OPS(out, RSP, MINUS_8, DW_OP_deref, PC, 0, DW_OP_ne, DW_OP_plus);
    out = PUT_OPS(out, DW_OP_dup, DW_OP_plus, DW_OP_const8u);
    out = jsym_put_u64(out, (uintptr_t)window->numbers - sizeof *window->numbers * window->start);
    out = PUT_OPS(out, DW_OP_plus, DW_OP_deref_size, sizeof *window->numbers);
    out = PUT_OPS(out, DW_OP_constu, sizeof *frame_rows, DW_OP_mul, DW_OP_const8u);
    return PUT_OPS(jsym_put_u64(out, (uintptr_t)frame_rows), DW_OP_plus);
}

static uint8_t *put_cfa_search(uint8_t *out, const struct code_window *window)
{
    uint8_t *length = PUT_OPS(out, DW_CFA_def_cfa_expression);

    out = PUT_OPS(put_row_search(length + 1, window), DW_OP_dup, DW_OP_deref, DW_OP_swap);
    out = PUT_OPS(out, DW_OP_plus_uconst, offsetof(struct frame_row, cfa_is_from_rbp), DW_OP_deref);
    out = PUT_OPS(out, DW_OP_bra, 5, 0, DW_OP_breg0 + jsym_x86_64.stack_pointer, 0);
    out = PUT_OPS(out, DW_OP_skip, 2, 0, DW_OP_breg0 + jsym_x86_64.frame_pointer, 0, DW_OP_plus);
    *length = (uint8_t)(out - length - 1);
    return out;
}

/* This one starts with the CFA on the stack. */
static uint8_t *put_register_search(uint8_t *out, const struct code_window *window, size_t index)
{
    uint8_t reg = row_registers[index];
    uint8_t slot = (uint8_t)(offsetof(struct frame_row, from_cfa) + index * sizeof(int64_t));
    uint8_t *length = PUT_OPS(out, DW_CFA_val_expression, reg);

    out = PUT_OPS(put_row_search(length + 1, window), DW_OP_plus_uconst, slot, DW_OP_deref);
    out = PUT_OPS(out, DW_OP_dup, DW_OP_bra, 5, 0);
    out = PUT_OPS(out, reg == jsym_x86_64.return_column ? DW_OP_constu : DW_OP_breg0 + reg, 0);
    out = PUT_OPS(out, DW_OP_skip, 2, 0, DW_OP_plus, DW_OP_deref);
    *length = (uint8_t)(out - length - 1);
    return out;
}

#undef PUT_OPS

/* With no augmentation, so an FDE is just an absolute range. */
static void write_run_cie(struct code_window *window)
{
    /* The version, no augmentation, the alignments of code and data, and the return column. */
    const uint8_t header[] = {1, 0, 1, 1, jsym_x86_64.return_column};
    uint8_t *out = jsym_put_bytes(window->cie + 2 * sizeof(uint32_t), header, sizeof header);

    out = put_cfa_search(out, window);
    for (size_t i = 0; i < sizeof row_registers; i++)
        out = put_register_search(out, window, i);
    jsym_put_u32(window->cie, (uint32_t)((size_t)(out - window->cie) - sizeof(uint32_t)));
}

/* Rows ----------------------------------------------------------------------------------------- */

/* Returns false if a row cannot say it. Vector registers are left out, and a lost register counts
 * as unchanged, as both do in libgcc. */
static bool fill_frame_row(const struct jsym_frame_rules *rules, struct frame_row *row)
{
    const struct jsym_arch *arch = &jsym_x86_64;
    uint64_t moved = (rules->saved | rules->held) & JSYM_BITS(0, arch->return_column);

    *row = (struct frame_row){rules->cfa_distance, rules->cfa_reg == arch->frame_pointer, {0}};
    for (size_t i = 0; i < sizeof row_registers; i++) {
        unsigned reg = row_registers[i];
        if (jsym_register_in(rules->saved, reg) && rules->from_cfa[reg]) {
            row->from_cfa[i] = rules->from_cfa[reg];
            moved &= ~JSYM_BITS(reg, reg);
        }
    }
    return !moved && !rules->cfa_is_loaded &&
           (row->cfa_is_from_rbp || rules->cfa_reg == arch->stack_pointer);
}

/* Returns 0 if there can be no such row. */
static uint16_t number_of_row(const struct jsym_frame_rules *rules)
{
    struct frame_row row;

    if (!fill_frame_row(rules, &row))
        return 0;
    /* Of two rows with one hash, the later takes the next key that is free. */
    for (uint64_t key = jsym_hash_bytes(&row, sizeof row);; key++) {
        uint64_t number = jsym_word_map_get(&frame_row_numbers, key);
        if (!number) {
            number = frame_row_numbers.count + 1;
            if (number > MAX_FRAME_ROWS || !jsym_word_map_set(&frame_row_numbers, key, number))
                return 0;
            frame_rows[number] = row;
        }
        if (memcmp(&frame_rows[number], &row, sizeof row) == 0)
            return (uint16_t)number;
    }
}

static bool number_bytes(uint16_t *numbers, const jitsym_function *function)
{
    struct jsym_rule_reader reader = jsym_function_read_rules(function);
    struct jsym_frame_rules rules;

    jsym_entry_rules(&jsym_x86_64, &rules);
    for (uint32_t at = 0; at < function->size;) {
        bool more = jsym_next_rule(&reader) && reader.rule.offset < function->size;
        uint32_t end = more ? reader.rule.offset : function->size;
        uint16_t number = at < end ? number_of_row(&rules) : 0;

        if (at < end && !number)
            return false;
        while (at < end)
            numbers[at++] = number;
        jsym_apply_rule(&jsym_x86_64, &rules, reader.rule);
    }
    return true;
}

/* Windows -------------------------------------------------------------------------------------- */

static struct code_window *window_at(uintptr_t address)
{
    return (struct code_window *)jsym_word_map_get(&code_windows, address - address % WINDOW_BYTES);
}

static struct code_window *open_window(uintptr_t address)
{
    if (!frame_rows)
        frame_rows = map_zeros((MAX_FRAME_ROWS + 1) * sizeof *frame_rows);
    if (!frame_rows || !jsym_word_map_reserve(&code_windows))
        return NULL;
    struct code_window *window = map_zeros(sizeof *window);
    if (!window)
        return NULL;
    window->start = address - address % WINDOW_BYTES;
    write_run_cie(window);
    jsym_word_map_set(&code_windows, window->start, (uintptr_t)window);
    return window;
}

static size_t page_in_window(uintptr_t address)
{
    return address % WINDOW_BYTES / CODE_PAGE;
}

/* Puts the run at the end of libunwind's list, in the place of any that started at the same page.
 */
static void register_run(const struct jsym_libunwind *libunwind, struct code_window *window,
                         size_t page, size_t count)
{
    unsigned old = window->pages[page].copy;
    struct run_fde *fde = &window->fdes[page][!old];

    if (!fde->length) {
        fde->length = sizeof *fde - sizeof fde->length;
        fde->cie_pointer = (uint32_t)((uint8_t *)&fde->cie_pointer - window->cie);
        fde->start = window->start + page * CODE_PAGE;
    }
    fde->size = count * CODE_PAGE;
    libunwind->add((uintptr_t)fde);
    if (window->pages[page].run_pages)
        libunwind->remove((uintptr_t)&window->fdes[page][old]);
    window->pages[page].copy = !old;
    window->pages[page].run_pages = (uint16_t)count;
}

/* Makes the runs cover just the pages in use. Going down, so that the upper part of a run that
 * splits is registered before the lower part lets go of it. */
static void register_runs(const struct jsym_libunwind *libunwind, struct code_window *window)
{
    bool starts_run[WINDOW_PAGES];
    size_t count = 0;

    for (size_t page = WINDOW_PAGES; page--;) {
        count = window->pages[page].functions ? count + 1 : 0;
        starts_run[page] = count && (!page || !window->pages[page - 1].functions);
        if (starts_run[page] && window->pages[page].run_pages != count)
            register_run(libunwind, window, page, count);
    }
    for (size_t page = 0; page < WINDOW_PAGES; page++) {
        if (window->pages[page].run_pages && !starts_run[page]) {
            libunwind->remove((uintptr_t)&window->fdes[page][window->pages[page].copy]);
            window->pages[page].run_pages = 0;
        }
    }
}

static void clear_numbers(struct code_window *window, uintptr_t start, uintptr_t end)
{
    enum { NUMBERS_OF_PAGE = CODE_PAGE * sizeof *window->numbers };

    memset(&window->numbers[start % WINDOW_BYTES], 0, (end - start) * sizeof *window->numbers);
    for (size_t page = page_in_window(start); page <= page_in_window(end - 1); page++)
        if (!window->pages[page].functions)
            madvise(&window->numbers[page * CODE_PAGE], NUMBERS_OF_PAGE, MADV_DONTNEED);
}

/* `change` is 1 or -1. */
static void count_function(const struct jsym_libunwind *libunwind, struct code_window *window,
                           uintptr_t start, uintptr_t end, int change)
{
    bool changes_runs = false;

    for (size_t page = page_in_window(start); page <= page_in_window(end - 1); page++) {
        changes_runs |= !window->pages[page].functions;
        window->pages[page].functions = (uint16_t)(window->pages[page].functions + change);
        changes_runs |= !window->pages[page].functions;
    }
    if (changes_runs)
        register_runs(libunwind, window);
}

/* Changes -------------------------------------------------------------------------------------- */

bool jsym_unwind_pages_add(const struct jsym_libunwind *libunwind, const jitsym_function *function)
{
    uintptr_t start = function->start;

    if (jsym_host_arch->elf_machine != EM_X86_64 || function->size > MAX_NUMBERED_BYTES ||
        start % WINDOW_BYTES + function->size > WINDOW_BYTES)
        return false;
    struct code_window *window = window_at(start);
    if (!window)
        window = open_window(start);
    if (!window)
        return false;
    if (!number_bytes(&window->numbers[start % WINDOW_BYTES], function)) {
        clear_numbers(window, start, jsym_function_end(function));
        return false;
    }
    count_function(libunwind, window, start, jsym_function_end(function), 1);
    return true;
}

bool jsym_unwind_pages_remove(const struct jsym_libunwind *libunwind, uintptr_t start,
                              uintptr_t end)
{
    struct code_window *window = window_at(start);

    if (!window || !window->numbers[start % WINDOW_BYTES])
        return false;
    count_function(libunwind, window, start, end, -1);
    clear_numbers(window, start, end);
    return true;
}

static void give_way_at(const struct jsym_libunwind *libunwind, uintptr_t address)
{
    struct code_window *window = window_at(address);
    size_t page = page_in_window(address);

    if (!window || !window->pages[page].functions)
        return;
    while (!window->pages[page].run_pages)
        page--;
    register_run(libunwind, window, page, window->pages[page].run_pages);
}

/* Only its first and last page can hold other functions. */
void jsym_unwind_pages_give_way(const struct jsym_libunwind *libunwind, uintptr_t start,
                                uintptr_t end)
{
    give_way_at(libunwind, start);
    if ((end - 1) / CODE_PAGE != start / CODE_PAGE)
        give_way_at(libunwind, end - 1);
}
