/* A libFuzzer target for the public calls. The input is a program: a letter of `operations` for
 * each call, then a byte for each operand. '0' is zero, and the bytes just below it are extreme
 * values. At the end, oracle.c checks that all that was accepted reads back, but not variables or
 * DWARF contents. Most inputs change the registered functions only about twice. */
#include "registrar/support/hash.h"
#include "testsuite/jitsym.fuzz/oracle.h"
#include "testsuite/lib/early_merges.h"
#include "testsuite/unit/support/require.h"

#include <jitsym/extend.h>
#include <jitsym/group.h>
#include <jitsym/lookup.h>
#include <jitsym/variables.h>
#include <limits.h>
#include <string.h>

enum { MOST_BUILDERS = 32, MOST_TYPES = 16, FILES = 40, FILLERS = 17, MOST_PIECES_AT_ONCE = 4 };

static const uintptr_t arena = UINT64_C(0x200000000000); /* nothing is mapped here */
static const char *const output_lists[] = {"gdb", "gdb-reader", "gdb,gdb-reader,lldb", "lldb",
                                           "gdb-reader,unwind,symbol-table"};

static const uint8_t *input, *input_end;
static struct told descriptions[MOST_BUILDERS];
static struct told *told;
static jitsym_builder *b;
static jitsym_types *type_set;
static jitsym_type *types[MOST_TYPES];
static unsigned type_count;

/* Operands ------------------------------------------------------------------------------------- */

static uint32_t small(void)
{
    return input < input_end ? (uint8_t)(*input++ - '0') : 0;
}

static uint32_t number(void)
{
    static const uint32_t extremes[] = {UINT32_MAX, UINT32_MAX - 7, INT32_MAX, 0x80000000, 0x10000,
                                        0xffff,     0x4000,         0x3fff,    0x200000,   300};
    uint32_t value = small();

    return UINT8_MAX - value < COUNT_OF(extremes) ? extremes[UINT8_MAX - value] : value;
}

static uintptr_t address(void)
{
    static const uintptr_t extremes[] = {0, 1, UINTPTR_MAX - 64, UINT64_C(0x300000000000)};
    uint32_t value = small();

    return UINT8_MAX - value < COUNT_OF(extremes) ? extremes[UINT8_MAX - value]
                                                  : arena + (uintptr_t)value * 16;
}

static const char *name(void)
{
    static const char *const extremes[] = {
        NULL, "", "\xff\n%s", "a name that is a good deal longer than thirty-two bytes"};
    uint32_t value = small();

    return UINT8_MAX - value < COUNT_OF(extremes) ? extremes[UINT8_MAX - value]
                                                  : &"abcdefghijklmnopqrst"[value % 20];
}

static struct place place(uint32_t offset)
{
    uint32_t file = small();
    struct place place = {offset, .file = file == UINT8_MAX ? NULL : source_file(file % FILES)};

    place.line = number();
    place.column = number();
    return place;
}

static jitsym_type *type(void)
{
    return types[small() % (type_count + 1) % MOST_TYPES];
}

/* Lines, rules and scopes ---------------------------------------------------------------------- */

static void begin(const char *function_name)
{
    told = told && told + 1 < descriptions + MOST_BUILDERS ? told + 1 : descriptions;
    memset(told, 0, offsetof(struct told, lines));
    told->name = function_name;
    told->scope_count = 1;
    b = jitsym_begin(function_name);
}

static void put_line(struct place row)
{
    jitsym_line(b, row.offset, row.file, row.line, row.column);
    told->lines[told->line_count++] = row;
}

static void add_line(void)
{
    put_line(place(number()));
}

static void add_lines_in_many_files(void)
{
    for (uint32_t count = small() % FILES; count; count--)
        put_line((struct place){count, count, 0, source_file(count)});
}

static void declare(void)
{
    told->declared = place(0);
    told->declared.column = 0;
    jitsym_declared_at(b, told->declared.file, told->declared.line);
}

static void add_rule(void)
{
    jitsym_rule_row rule = {.kind = (jitsym_rule_kind)(small() % 7)};

    rule.offset = number();
    rule.reg = rule.kind == JITSYM_RULE_AS_AT_ENTRY ? 0 : number();
    switch (rule.kind) {
    case JITSYM_RULE_CFA:
        jitsym_cfa(b, rule.offset, rule.reg, rule.value = (int32_t)number());
        break;
    case JITSYM_RULE_SAVED:
        jitsym_saved(b, rule.offset, rule.reg, rule.value = (int32_t)-number());
        break;
    case JITSYM_RULE_RESTORED:
        jitsym_restored(b, rule.offset, rule.reg);
        break;
    case JITSYM_RULE_HELD:
        jitsym_held_in(b, rule.offset, rule.reg, (unsigned)(rule.value = (int32_t)number()));
        break;
    case JITSYM_RULE_UNDEFINED:
        jitsym_undefined(b, rule.offset, rule.reg);
        break;
    case JITSYM_RULE_CFA_LOADED:
        rule.value = (int32_t)number();
        jitsym_cfa_loaded(b, rule.offset, rule.reg, rule.value, rule.addend = number());
        break;
    case JITSYM_RULE_AS_AT_ENTRY:
        jitsym_as_at_entry(b, rule.offset);
    }
    told->rules[told->rule_count++] = rule;
}

static void ignore_rule(void *context, const jitsym_rule_row *row)
{
    (void)context, (void)row;
}

static void add_frame(void)
{
    uint32_t start = number();
    uint32_t end = number();

    if (end)
        jitsym_frame_epilogue(b, start, end);
    else
        jitsym_frame_prologue(b, start);
    jitsym_builder_rules(b, ignore_rule, NULL);
    told->rules_are_unknown = true;
}

static void note_scope(jitsym_scope scope, struct told_scope what)
{
    if (scope)
        told->scopes[scope] = what;
    told->scope_count += scope != 0;
}

static void add_block(void)
{
    uint32_t parent = small();

    note_scope(jitsym_block(b, parent), (struct told_scope){.parent = parent});
}

static void add_inlined_call(void)
{
    struct told_scope scope = {.parent = small()};

    scope.callee = name();
    scope.call = place(0);
    note_scope(jitsym_inlined_call(b, scope.parent, scope.callee, scope.call.file, scope.call.line,
                                   scope.call.column),
               scope);
}

static void declare_inlined(void)
{
    struct place at = place(small());

    jitsym_inlined_declared_at(b, at.offset, at.file, at.line);
}

static void add_statement(void)
{
    struct place at = place(number());

    jitsym_statement(b, at.offset, at.file, at.line, at.column);
}

static void enter_scope(void)
{
    struct told_entry entry = {.offset = number()};

    jitsym_enter_scope(b, entry.offset, entry.scope = small());
    told->entries[told->entry_count++] = entry;
}

/* Types and variables -------------------------------------------------------------------------- */

static jitsym_type *make_type(uint32_t kind, const char *type_name, uint32_t size)
{
    static jitsym_type *(*const sized[])(jitsym_types *, const char *, uint32_t) = {
        jitsym_signed_type, jitsym_unsigned_type, jitsym_bool_type, jitsym_float_type,
        jitsym_struct_type};

    switch (kind) {
    case 5:
        return jitsym_pointer_type(type_set, type());
    case 6:
        return jitsym_array_type(type_set, type(), size);
    case 7:
        return jitsym_named_type(type_set, type_name, type());
    case 8:
        return jitsym_enum_type(type_set, type_name, type());
    default:
        return sized[kind](type_set, type_name, size);
    }
}

static void add_type(void)
{
    uint32_t kind = small() % 9;
    const char *type_name = name();

    if (!type_set)
        type_set = jitsym_types_create();
    jitsym_type *made = make_type(kind, type_name, number());
    types[type_count++ % MOST_TYPES] = made;
}

static void add_member(void)
{
    jitsym_type *owner = type();
    jitsym_type *member = type();
    const char *member_name = name();
    uint32_t offset = number();

    if (jitsym_add_member(owner, member_name, member, offset))
        jitsym_add_enumerator(owner, member_name, (int64_t)((uint64_t)offset << 32 | offset));
}

static void release_types(void)
{
    jitsym_types_release(type_set);
    type_set = NULL;
    memset(types, 0, sizeof types);
    type_count = 0;
}

static void add_variable(void)
{
    uint32_t kind = small() % 3;
    uint32_t scope = small();
    const char *variable_name = name();

    if (kind == 2)
        jitsym_returns(b, type());
    else
        (kind ? jitsym_parameter : jitsym_local)(b, scope, variable_name, type());
}

static void add_location(void)
{
    uint32_t kind = small() % 5;
    uint32_t offset = number();
    jitsym_variable variable = small();
    uint32_t operand = number();

    if (kind == 0)
        jitsym_in_register(b, offset, variable, operand);
    else if (kind == 1)
        jitsym_on_stack(b, offset, variable, (int32_t)operand);
    else if (kind == 2)
        jitsym_in_memory(b, offset, variable, operand, (int32_t)number());
    else if (kind == 3)
        jitsym_constant(b, offset, variable, operand);
    else
        jitsym_dead(b, offset, variable);
}

/* The registry --------------------------------------------------------------------------------- */

static jitsym_piece piece(void)
{
    const void *code = (const void *)address();

    return (jitsym_piece){code, number()};
}

static void commit_some(size_t count)
{
    jitsym_piece pieces[MOST_PIECES_AT_ONCE];

    for (size_t i = 0; i < count; i++)
        pieces[i] = piece();
    if (!jitsym_commit_pieces(b, pieces, count))
        oracle_commit(told, pieces, count);
    begin("next");
}

static void commit(void)
{
    commit_some(1);
}

static void commit_pieces(void)
{
    commit_some(small() % (MOST_PIECES_AT_ONCE + 1));
}

static void commit_group(void)
{
    jitsym_piece where = piece();
    jitsym_group_member member = {b, where.code, where.size};
    jitsym_group group = {.struct_size = sizeof group, .members = &member, .member_count = 1};

    if (!jitsym_commit_group(&group, NULL))
        oracle_commit(told, &where, 1);
    begin("next");
}

static void begin_again(void)
{
    jitsym_discard(b);
    begin(name());
}

/* Enough for symfiles to merge. */
static void add_fillers(void)
{
    static const struct told filler = {.name = "filler"};
    uintptr_t start = address();

    for (uintptr_t i = 0; i < FILLERS; i++) {
        jitsym_piece where = {(const void *)(start + i * 32), 16};
        if (!jitsym_add(filler.name, where.code, where.size))
            oracle_commit(&filler, &where, 1);
    }
}

static void move(void)
{
    uintptr_t from = oracle_pick(small());

    oracle_move(from, address());
}

static void remove_one(void)
{
    uint32_t choice = small();

    oracle_remove(oracle_pick(choice) + (choice == UINT8_MAX));
}

static void remove_range(void)
{
    jitsym_piece range = piece();

    if (!jitsym_remove_range(range.code, range.size))
        oracle_remove_range((uintptr_t)range.code, range.size);
}

static void choose_outputs(uint32_t choice)
{
    static const char *current;
    const char *list = output_lists[choice % COUNT_OF(output_lists)];

    merge_early();
    REQUIRE(list == current || !jitsym_configure(list), "cannot turn on %s", list);
    current = list;
}

static void configure(void)
{
    choose_outputs(small());
}

/* The program ---------------------------------------------------------------------------------- */

/* What changes the registry costs many times more than the rest. So that these do not take all the
 * time, only one input in LONG_RUN_RARITY may spend more than USUAL_BUDGET. */
enum { USUAL_BUDGET = 4, LONG_RUN_RARITY = 32 };

static const struct operation {
    void (*run)(void);
    unsigned cost;
} operations[UINT8_MAX + 1] = {
    ['l'] = {add_line, 0},     ['L'] = {add_lines_in_many_files, USUAL_BUDGET + 1},
    ['d'] = {declare, 0},      ['r'] = {add_rule, 0},
    ['f'] = {add_frame, 0},    ['b'] = {add_block, 0},
    ['e'] = {enter_scope, 0},  ['i'] = {add_inlined_call, 0},
    ['t'] = {add_type, 0},     ['I'] = {declare_inlined, 0},
    ['m'] = {add_member, 0},   ['T'] = {release_types, 0},
    ['v'] = {add_variable, 0}, ['w'] = {add_location, 0},
    ['C'] = {commit, 2},       ['P'] = {commit_pieces, 4},
    ['G'] = {commit_group, 3}, ['B'] = {begin_again, 0},
    ['M'] = {move, 2},         ['F'] = {add_fillers, USUAL_BUDGET + 1},
    ['R'] = {remove_one, 0},   ['X'] = {remove_range, 0},
    ['O'] = {configure, 2},    ['s'] = {add_statement, 0},
};

static bool has_room(void)
{
    return told + 1 < descriptions + MOST_BUILDERS && oracle_room() > FILLERS &&
           told->line_count + FILES < MOST_ROWS && told->rule_count < MOST_ROWS &&
           told->scope_count < MOST_ROWS && told->entry_count < MOST_ROWS;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    unsigned budget = jsym_hash_bytes(bytes, size) % LONG_RUN_RARITY ? USUAL_BUDGET : UINT_MAX;

    input = bytes;
    input_end = bytes + size;
    REQUIRE(!jitsym_enable_lookup(), "cannot turn on lookup");
    choose_outputs(0);
    told = NULL;
    begin("first");
    while (input < input_end && has_room()) {
        const struct operation *operation = &operations[*input++];
        if (operation->cost > budget)
            break;
        budget -= operation->cost;
        if (operation->run)
            operation->run();
    }
    jitsym_discard(b);
    release_types();
    oracle_finish();
    return 0;
}
