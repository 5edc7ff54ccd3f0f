#include "testsuite/jitsym.fuzz/oracle.h"

#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/mock_gdb.h"
#include "testsuite/unit/support/require.h"

#include <jitsym/lookup.h>
#include <jitsym/stats.h>

enum { MOST_PIECES = 128, CFA_SLOT = REGISTER_COUNT };

static struct piece {
    uintptr_t start;
    uint32_t size;
    uint32_t base;   /* the offset of its first byte in the description */
    unsigned family; /* the same for the pieces of one function */
    const struct told *told;
} live[MOST_PIECES];

static size_t live_count;

/* The model ------------------------------------------------------------------------------------ */

static bool overlaps(const struct piece *piece, uintptr_t start, size_t size)
{
    return piece->start - start < size || start - piece->start < piece->size;
}

static struct piece *piece_at(uintptr_t start)
{
    for (size_t i = 0; i < live_count; i++)
        if (live[i].start == start)
            return &live[i];
    return NULL;
}

static void forget(unsigned family)
{
    for (size_t i = live_count; i--;)
        if (live[i].family == family)
            live[i] = live[--live_count];
}

static void forget_range(uintptr_t start, size_t size, unsigned spared_family)
{
    for (size_t i = 0; i < live_count;) {
        if (live[i].family != spared_family && overlaps(&live[i], start, size)) {
            forget(live[i].family);
            i = 0;
        } else {
            i++;
        }
    }
}

void oracle_remove_range(uintptr_t start, size_t size)
{
    forget_range(start, size, 0);
}

void oracle_commit(const struct told *told, const jitsym_piece *pieces, size_t count)
{
    static unsigned family;
    uint32_t base = 0;

    family = family % INT32_MAX + 1;
    for (size_t i = 0; i < count; base += (uint32_t)pieces[i++].size) {
        forget_range((uintptr_t)pieces[i].code, pieces[i].size, family);
        live[live_count++] =
            (struct piece){(uintptr_t)pieces[i].code, (uint32_t)pieces[i].size, base, family, told};
    }
    for (size_t i = 0; i < told->line_count; i++)
        REQUIRE(told->lines[i].offset <= base, "a line past the end was accepted");
    for (size_t i = 0; i < told->rule_count; i++)
        REQUIRE(told->rules[i].offset <= base, "a rule past the end was accepted");
}

void oracle_remove(uintptr_t start)
{
    const struct piece *piece = piece_at(start);

    REQUIRE(!jitsym_remove((const void *)start) == !!piece, "a removal has the wrong status");
    if (piece)
        forget(piece->family);
}

void oracle_move(uintptr_t from, uintptr_t to)
{
    const struct piece *piece = piece_at(from);
    bool is_possible = piece && to && to <= UINTPTR_MAX - piece->size;

    for (size_t i = 0; is_possible && i < live_count; i++)
        is_possible = &live[i] == piece || live[i].family != piece->family ||
                      !overlaps(&live[i], to, piece->size);
    jitsym_status status = jitsym_move((const void *)from, (const void *)to);
    REQUIRE(!status == is_possible, "a move gave \"%s\"", jitsym_strerror(status));
    if (is_possible) {
        forget_range(to, piece->size, piece->family);
        piece_at(from)->start = to;
    }
}

uintptr_t oracle_pick(unsigned choice)
{
    return live_count ? live[choice % live_count].start : 0;
}

size_t oracle_room(void)
{
    return MOST_PIECES - live_count;
}

/* Lines and inlined calls ---------------------------------------------------------------------- */

static struct place place_told(const struct told *told, uint32_t offset)
{
    struct place found = told->declared;

    for (size_t i = 0; i < told->line_count; i++)
        if (told->lines[i].offset <= offset && told->lines[i].offset >= found.offset)
            found = told->lines[i];
    return found;
}

static uint32_t scope_told(const struct told *told, uint32_t offset)
{
    struct told_entry found = {0};

    for (size_t i = 0; i < told->entry_count; i++)
        if (told->entries[i].offset <= offset && told->entries[i].offset >= found.offset)
            found = told->entries[i];
    return found.scope;
}

static void require_place(struct place told, const char *file, uint32_t line, uint32_t column)
{
    REQUIRE(line == told.line && (!line || (column == told.column && !strcmp(file, told.file))),
            "%u:%u reads back as %u:%u, or in another file", told.line, told.column, line, column);
}

static void require_location(const jitsym_location *location, const char *name, struct place told)
{
    REQUIRE(location && strcmp(location->name, name) == 0, "lookup lacks %.20s", name);
    require_place(told, location->file, location->line, location->column);
}

static void check_lookup(const struct piece *piece, uint32_t told_offset)
{
    static char storage[1 << 16];
    const struct told *told = piece->told;
    jitsym_location first = {.struct_size = sizeof first};
    const jitsym_location *location = &first;
    uint32_t offset = told_offset - piece->base;

    if (offset >= piece->size)
        return;
    REQUIRE(!jitsym_lookup((const void *)(piece->start + offset), &first, storage, sizeof storage),
            "lookup has lost a function");
    if (first.truncated)
        return;
    struct place place = place_told(told, told_offset);
    for (uint32_t at = scope_told(told, told_offset); at; at = told->scopes[at].parent) {
        if (told->scopes[at].callee) {
            require_location(location, told->scopes[at].callee, place);
            location = location->inlined_into;
            place = told->scopes[at].call;
        }
    }
    require_location(location, told->name, place);
    REQUIRE(!location->inlined_into, "lookup has a caller too many");
}

static void check_line_row(void *context, const jitsym_line_row *row)
{
    const struct piece *piece = context;

    REQUIRE(row->offset < piece->size, "a line lies outside its function");
    require_place(place_told(piece->told, piece->base + row->offset), row->file, row->line,
                  row->column);
}

static void check_inlined_row(void *context, const jitsym_inlined_row *row)
{
    const struct piece *piece = context;
    const struct told *told = piece->told;
    uint32_t depth = 0;
    uint32_t callers[MOST_ROWS];

    REQUIRE(row->offset < row->end && row->end <= piece->size, "an inlined call is misplaced");
    for (uint32_t at = scope_told(told, piece->base + row->end - 1); at;
         at = told->scopes[at].parent)
        if (told->scopes[at].callee)
            callers[depth++] = at;
    REQUIRE(row->depth && row->depth <= depth, "an inlined call has code that it was not given");
    const struct told_scope *call = &told->scopes[callers[depth - row->depth]];
    REQUIRE(strcmp(call->callee, row->name) == 0, "an inlined call has the wrong depth");
    require_place(call->call, row->call_file, row->call_line, row->call_column);
}

/* Rules ---------------------------------------------------------------------------------------- */

static struct {
    jitsym_rule_row rows[MOST_ROWS + REGISTER_COUNT];
    size_t count;
} read_back;

static void keep_rule(void *context, const jitsym_rule_row *row)
{
    (void)context;
    read_back.rows[read_back.count++] = *row;
}

static unsigned slot_of(const jitsym_rule_row *rule)
{
    return rule->kind == JITSYM_RULE_CFA || rule->kind == JITSYM_RULE_CFA_LOADED ? CFA_SLOT
                                                                                 : rule->reg;
}

/* With no offset, and all zeros for the rule of the entry. */
static jitsym_rule_row rule_in_force(const jitsym_rule_row *rows, size_t count, unsigned slot,
                                     uint32_t offset)
{
    jitsym_rule_row found = {.kind = JITSYM_RULE_RESTORED};

    for (const jitsym_rule_row *row = rows; row < rows + count; row++)
        if (row->offset <= offset && row->offset >= found.offset &&
            (row->kind == JITSYM_RULE_AS_AT_ENTRY || slot_of(row) == slot))
            found = *row;
    found.offset = 0;
    return found.kind == JITSYM_RULE_RESTORED || found.kind == JITSYM_RULE_AS_AT_ENTRY
               ? (jitsym_rule_row){0}
               : found;
}

static void check_rule(const struct piece *piece, unsigned slot, uint32_t offset)
{
    const struct told *told = piece->told;

    if (offset >= piece->size)
        return;
    jitsym_rule_row wanted =
        rule_in_force(told->rules, told->rule_count, slot, piece->base + offset);
    jitsym_rule_row got = rule_in_force(read_back.rows, read_back.count, slot, offset);
    REQUIRE(memcmp(&wanted, &got, sizeof got) == 0, "r%u has the wrong rule at %u", slot, offset);
}

static void check_rules(const struct piece *piece, const jitsym_function *function)
{
    const struct told *told = piece->told;

    read_back.count = 0;
    jitsym_function_rules(function, keep_rule, NULL);
    for (const jitsym_rule_row *rule = told->rules; rule < told->rules + told->rule_count; rule++)
        check_rule(piece, slot_of(rule),
                   rule->offset > piece->base ? rule->offset - piece->base : 0);
    for (size_t i = 0; i < read_back.count; i++)
        check_rule(piece, slot_of(&read_back.rows[i]), read_back.rows[i].offset);
}

/* The whole ------------------------------------------------------------------------------------ */

static void check_function(void *count, const jitsym_function *function)
{
    struct piece *piece = piece_at((uintptr_t)jitsym_function_code(function));

    REQUIRE(piece && piece->size == jitsym_function_size(function) &&
                strcmp(piece->told->name, jitsym_function_name(function)) == 0,
            "%.20s should not be there", jitsym_function_name(function));
    const struct told *told = piece->told;
    jitsym_function_lines(function, check_line_row, piece);
    jitsym_function_inlined(function, check_inlined_row, piece);
    if (!told->rules_are_unknown)
        check_rules(piece, function);
    check_lookup(piece, piece->base + piece->size - 1);
    for (size_t i = 0; i < told->line_count; i++)
        check_lookup(piece, told->lines[i].offset);
    for (size_t i = 0; i < told->entry_count; i++)
        check_lookup(piece, told->entries[i].offset);
    ++*(size_t *)count;
}

static void check_symfiles(void)
{
    size_t symbols[SYMFILE_NAMES + 1] = {0};
    struct jsym_code_map map = {0};

    for (const struct jit_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next) {
        enum symfile_kind kind = kind_of(entry);
        struct elf elf = parse_elf(entry->symfile);
        for (const Elf64_Sym *symbol = elf.symbols; symbol < elf.symbols + elf.symbol_count;
             symbol++) {
            const struct piece *piece = symbol->st_shndx ? piece_at(symbol->st_value) : NULL;
            REQUIRE(!symbol->st_shndx || (piece && piece->size == symbol->st_size),
                    "a symfile has a stray symbol");
            symbols[kind] += piece != NULL;
        }
        if (kind == SYMFILE_COMPACT) {
            struct mock_reading reading = mock_read_symbols(&map, entry->symfile, entry->size);
            REQUIRE(reading.blocks && !reading.notices[JSYM_NOTICE_DAMAGED],
                    "the reader refuses a symfile");
        }
    }
    jsym_code_map_clear(&map);
    for (size_t kind = 0; kind < COUNT_OF(symbols); kind++)
        REQUIRE(!symbols[kind] || symbols[kind] % live_count == 0, "the symfiles lack a function");
    REQUIRE(!live_count || symbols[SYMFILE_DWARF] || symbols[SYMFILE_COMPACT], "no symfile");
}

void oracle_finish(void)
{
    jitsym_stats stats = {.struct_size = sizeof stats};
    size_t count = 0;

    REQUIRE(!jitsym_for_each(NULL, SIZE_MAX, check_function, &count) && count == live_count,
            "%zu functions are there, not %zu", count, live_count);
    check_symfiles();
    live_count = 0;
    REQUIRE(!jitsym_remove_range(NULL, SIZE_MAX) && !jitsym_get_stats(&stats) &&
                !stats.live_functions && !stats.live_metadata_bytes &&
                !__jit_debug_descriptor.first,
            "something is left");
}
