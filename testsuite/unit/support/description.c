#include "testsuite/unit/support/description.h"

#include "testsuite/unit/support/random.h"
#include "testsuite/unit/support/require.h"

#include <string.h>

static const char *source_folder;

void choose_source_folder(const char *folder)
{
    source_folder = folder;
}

const char *source_file(unsigned number)
{
    static char *paths[SOURCE_FILE_COUNT];
    const char *folder = number % 3 == 1 ? "relative" : "/source folder";

    if (!paths[number])
        REQUIRE(asprintf(&paths[number], "%s/file%u.js", source_folder ? source_folder : folder,
                         number) > 0,
                "the test ran out of memory");
    return paths[number];
}

struct generator {
    uint64_t random;
    uint32_t size;
    bool wild;
    bool shuffled;
};

static char *make_name(struct generator *g, uint32_t id)
{
    enum { ID_BYTES = 16 };
    size_t padding = g->wild && one_in(&g->random, 4) ? random_magnitude(&g->random, 12) : 0;
    char *name = zeroed(ID_BYTES + padding, 1);

    memset(name + snprintf(name, ID_BYTES, "f%u", id), 'x', padding);
    return name;
}

static size_t pick_row_count(struct generator *g, unsigned most_bits)
{
    if (one_in(&g->random, 8))
        return 0;
    if (g->wild && one_in(&g->random, 4))
        return random_magnitude(&g->random, most_bits);
    return 1 + random_below(&g->random, 6);
}

/* May repeat an offset, and may reach the function's size. */
static uint32_t next_offset(struct generator *g, uint32_t previous, size_t rows_left)
{
    if (g->shuffled && one_in(&g->random, 2))
        return (uint32_t)random_below(&g->random, g->size + UINT64_C(1));
    uint64_t step = random_magnitude(&g->random, g->wild && one_in(&g->random, 2) ? 32 : 4);
    return previous + (uint32_t)(step % ((g->size - previous) / rows_left + 1));
}

static uint32_t pick_line(struct generator *g, uint32_t previous)
{
    if (g->wild && one_in(&g->random, 16))
        return JITSYM_MAX_LINE;
    uint64_t line = g->wild && one_in(&g->random, 3) ? random_magnitude(&g->random, 31)
                                                     : previous + random_below(&g->random, 9);
    return line > 3 && line <= JITSYM_MAX_LINE ? (uint32_t)line - 3 : 1;
}

static void make_lines(struct generator *g, struct description *d, uint32_t id)
{
    unsigned home = g->wild ? random_below(&g->random, SOURCE_FILE_COUNT) : id / 64 % 8;
    unsigned files = one_in(&g->random, g->wild ? 2 : 8) ? (g->wild ? SOURCE_FILE_COUNT : 3) : 1;
    bool has_holes = one_in(&g->random, 4);
    bool has_columns = one_in(&g->random, 2);
    uint32_t line = pick_line(g, id % 1000);
    uint32_t offset = 0;

    if (one_in(&g->random, 2))
        d->declared = (struct place){.line = line, .file = source_file(home)};
    d->line_count = pick_row_count(g, 10);
    d->lines = zeroed(d->line_count, sizeof *d->lines);
    for (size_t i = 0; i < d->line_count; i++) {
        struct place *row = &d->lines[i];
        row->offset = offset = next_offset(g, offset, d->line_count - i);
        line = pick_line(g, line);
        row->line = has_holes && one_in(&g->random, 3) ? 0 : line;
        /* libdwarf keeps only 16 bits of a column. */
        row->column = has_columns ? random_magnitude(&g->random, g->wild ? 16 : 6) : 0;
        row->file = source_file((home + random_below(&g->random, files)) % SOURCE_FILE_COUNT);
    }
}

static int32_t pick_distance(struct generator *g, int usual_sign)
{
    if (!g->wild)
        return usual_sign * 8 * (int32_t)(1 + random_below(&g->random, 3));
    if (one_in(&g->random, 16))
        return one_in(&g->random, 2) ? INT32_MIN : INT32_MAX;
    int32_t magnitude = (int32_t)random_magnitude(&g->random, 31);
    return one_in(&g->random, 2) ? -magnitude : magnitude;
}

static unsigned pick_register(struct generator *g, jitsym_rule_kind kind)
{
    bool any = g->wild && one_in(&g->random, 2);

    if (kind == JITSYM_RULE_CFA)
        return any ? random_below(&g->random, JITSYM_X86_64_R15 + 1) : JITSYM_X86_64_RSP;
    unsigned reg = any ? random_below(&g->random, REGISTER_COUNT) : JITSYM_X86_64_RBX;
    return reg == JITSYM_X86_64_RSP ? JITSYM_X86_64_RETURN_ADDRESS : reg;
}

static void make_rules(struct generator *g, struct description *d)
{
    uint32_t offset = 0;

    d->rule_count = pick_row_count(g, 8);
    d->rules = zeroed(d->rule_count, sizeof *d->rules);
    for (size_t i = 0; i < d->rule_count; i++) {
        jitsym_rule_row *rule = &d->rules[i];
        rule->offset = offset = next_offset(g, offset, d->rule_count - i);
        rule->kind = (jitsym_rule_kind)random_below(&g->random, 3);
        rule->reg = pick_register(g, rule->kind);
        if (rule->kind != JITSYM_RULE_RESTORED)
            rule->value = pick_distance(g, rule->kind == JITSYM_RULE_CFA ? 1 : -1);
    }
}

struct description describe(struct function function)
{
    struct generator g = {scramble(function.id), function.size, function.wild, false};
    struct description d = {.size = function.size};

    g.shuffled = one_in(&g.random, 4);
    d.name = make_name(&g, function.id);
    make_lines(&g, &d, function.id);
    make_rules(&g, &d);
    return d;
}

void free_description(struct description *description)
{
    free(description->name);
    free(description->lines);
    free(description->rules);
}

jitsym_status commit_function(struct function function)
{
    struct description d = describe(function);
    jitsym_builder *b = jitsym_begin(d.name);

    for (const struct place *row = d.lines; row < d.lines + d.line_count; row++)
        jitsym_line(b, row->offset, row->file, row->line, row->column);
    if (d.declared.line)
        jitsym_declared_at(b, d.declared.file, d.declared.line);
    for (const jitsym_rule_row *rule = d.rules; rule < d.rules + d.rule_count; rule++) {
        if (rule->kind == JITSYM_RULE_CFA)
            jitsym_cfa(b, rule->offset, rule->reg, rule->value);
        else if (rule->kind == JITSYM_RULE_SAVED)
            jitsym_saved(b, rule->offset, rule->reg, rule->value);
        else
            jitsym_restored(b, rule->offset, rule->reg);
    }
    free_description(&d);
    return jitsym_commit(b, (const void *)function.start, function.size);
}

uint32_t id_in_name(const char *name)
{
    uint32_t id = 0;

    REQUIRE(*name == 'f', "\"%.40s\" is no generated name", name);
    while (*++name >= '0' && *name <= '9')
        id = id * 10 + (uint32_t)(*name - '0');
    return id;
}

/* The two meanings are worked out from the unsorted calls, so as to share no step with the library.
 */
struct place place_at(const struct description *description, uint32_t offset)
{
    struct place found = description->declared;

    for (size_t i = 0; i < description->line_count; i++)
        if (description->lines[i].offset <= offset && description->lines[i].offset >= found.offset)
            found = description->lines[i];
    return found.line ? found : (struct place){.offset = found.offset};
}

struct frame frame_at(const jitsym_rule_row *rules, size_t count, uint32_t offset)
{
    enum { RETURN = JITSYM_X86_64_RETURN_ADDRESS, CFA = REGISTER_COUNT };
    struct frame frame = {JITSYM_X86_64_RSP, 8, {[RETURN] = true}, {[RETURN] = -8}};
    uint32_t set_at[CFA + 1] = {0};

    for (const jitsym_rule_row *rule = rules; rule < rules + count; rule++) {
        unsigned target = rule->kind == JITSYM_RULE_CFA ? CFA : rule->reg;
        if (rule->offset > offset || rule->offset < set_at[target])
            continue;
        set_at[target] = rule->offset;
        if (target == CFA) {
            frame.cfa_reg = rule->reg;
            frame.cfa_distance = rule->value;
        } else if (rule->kind == JITSYM_RULE_SAVED) {
            frame.saved[target] = true;
            frame.from_cfa[target] = rule->value;
        } else {
            frame.saved[target] = target == RETURN;
            frame.from_cfa[target] = target == RETURN ? -8 : 0;
        }
    }
    return frame;
}
