/* A compact symfile of each version must decode for ever: cores and old programs hold them. Beside
 * each stored NAME.symfile is NAME.txt, with what it says.
 *
 * Given the path of a symfile, this program prints that text. */
#include "format/inlines.h"
#include "format/rules.h"
#include "reader/contents.h"
#include "testsuite/unit/support/mock_gdb.h"
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/require.h"

#include <glob.h>

enum { LARGEST_FILE = 1 << 14, PRIMARY_OPCODE = 0xc0 };

static _Alignas(8) uint8_t stored[LARGEST_FILE];

/* What the files of one version have been seen to use. */
static struct features {
    bool line_opcodes[JSYM_LINE_OPCODE_BASE + 1];
    bool rule_opcodes[UINT8_MAX + 1];
    uint32_t flags;
    bool line_zero, directory, unknown_section, inlines, variables;
    bool removed, appended, second_text, replaced_item;
} seen;

static size_t load(const char *path, void *buffer)
{
    FILE *in = fopen(path, "rb");

    REQUIRE(in, "cannot open %s", path);
    size_t size = fread(buffer, 1, LARGEST_FILE, in);
    REQUIRE(feof(in) && fclose(in) == 0, "cannot read all of %s", path);
    return size;
}

static struct jsym_cursor item_of(const struct jsym_contents *contents, uint32_t id)
{
    struct jsym_cursor item;

    REQUIRE(jsym_contents_item(contents, id, &item), "item %u is missing", id);
    return item;
}

static void print_files(FILE *out, const struct jsym_contents *contents, struct jsym_cursor ids)
{
    for (unsigned number = 0; jsym_left(&ids); number++) {
        struct jsym_source_file file;
        REQUIRE(jsym_parse_source_file(item_of(contents, jsym_get_uleb(&ids)), &file), "bad file");
        fprintf(out, "  file %u is \"%s\" in \"%s\"\n", number, file.path, file.directory);
        seen.directory |= *file.directory != '\0';
    }
}

static void print_lines(FILE *out, const struct jsym_record *record)
{
    struct jsym_line_reader lines = jsym_read_lines(record);

    if (record->declared_line)
        fprintf(out, "  declared in file %u, line %u\n", record->declared_file,
                record->declared_line);
    while (jsym_next_line(&lines))
        fprintf(out, "  +%u: file %u, line %u, column %u\n", lines.row.offset, lines.row.file,
                lines.row.line, lines.row.column);
    REQUIRE(!lines.program.failed, "damaged lines");

    struct jsym_cursor program = record->lines;
    for (unsigned opcode; (opcode = jsym_get_u8(&program));) {
        seen.line_opcodes[opcode < JSYM_LINE_OPCODE_BASE ? opcode : JSYM_LINE_OPCODE_BASE] = true;
        if (opcode < JSYM_LINE_OPCODE_BASE)
            jsym_get_sleb(&program);
    }
    seen.line_zero |= record->has_line_zero;
}

static void note_next_opcodes(struct jsym_rule_reader rules)
{
    if (!jsym_left(&rules.phrase))
        rules.phrase = jsym_get_span(&rules.shape, jsym_get_u8(&rules.shape));
    for (unsigned opcode = DW_CFA_advance_loc;
         opcode == DW_CFA_advance_loc || opcode == DW_CFA_remember_state;) {
        opcode = jsym_get_u8(&rules.phrase);
        opcode = opcode & PRIMARY_OPCODE ? opcode & PRIMARY_OPCODE : opcode;
        seen.rule_opcodes[opcode] = true;
    }
}

static void print_rules(FILE *out, struct jsym_rule_reader rules)
{
    static const char *const kinds[] = {"cfa",       "saved",      "restored",   "held_in",
                                        "undefined", "cfa_loaded", "as_at_entry"};

    for (note_next_opcodes(rules); jsym_next_rule(&rules); note_next_opcodes(rules))
        fprintf(out, "  +%u: %s r%u %d %u\n", rules.rule.offset, kinds[rules.rule.kind],
                rules.rule.reg, rules.rule.value, rules.rule.addend);
    REQUIRE(!rules.shape.failed, "damaged rules");
}

static void print_sections(FILE *out, struct jsym_cursor sections)
{
    struct jsym_inlines inlines = jsym_read_inlines(sections);
    struct jsym_inlined_call call;

    for (uint32_t i = 0; i < inlines.row_count; i++) {
        struct jsym_inline_row row = jsym_inline_row(&inlines, i);
        if (jsym_get_call(&inlines, row.call, &call))
            fprintf(out, "  +%u: in %s, called from file %u, line %u, column %u\n", row.offset,
                    jsym_call_name(&inlines, &call), call.call_file, call.call_line,
                    call.call_column);
        else
            fprintf(out, "  +%u: in no inlined call\n", row.offset);
    }
    while (jsym_left(&sections)) {
        uint32_t tag = jsym_get_uleb(&sections);
        jsym_get_span(&sections, jsym_get_uleb(&sections));
        seen.inlines |= tag == JSYM_SECTION_INLINES;
        seen.variables |= tag == JSYM_SECTION_VARIABLES;
        seen.unknown_section |= tag > JSYM_SECTION_VARIABLES;
    }
}

/* Returns the version. */
static uint32_t print_symfile(FILE *out, size_t size)
{
    struct jsym_contents contents;
    const struct jsym_compact *compact = &contents.compact;

    REQUIRE(jsym_contents_load(&contents, stored, size) == JSYM_COMPACT_OK &&
                !contents.lost_functions,
            "the symfile does not load");
    for (size_t i = 0; i < contents.function_count; i++) {
        const struct jsym_compact_function *function = &contents.functions[i];
        struct jsym_record record;
        REQUIRE(jsym_contents_record(&contents, function, &record), "damaged record");
        fprintf(out, "%s at %lu, %u bytes, flags %#x\n", record.name, function->start - CODE_BASE,
                function->size, record.flags);
        print_files(out, &contents, record.file_ids);
        print_lines(out, &record);
        print_sections(out, record.sections);
        if (record.shape_id)
            print_rules(out, jsym_read_rules(compact->arch, item_of(&contents, record.shape_id),
                                             record.gaps));
        seen.flags |= record.flags;
        seen.second_text |= function->text_section != contents.functions[0].text_section;
    }
    for (size_t i = 1; i < compact->shared_count; i++)
        seen.replaced_item |= contents.items[i].id == contents.items[i - 1].id;
    seen.removed |= contents.function_count < compact->function_count;
    seen.appended |= compact->header.sorted_count < compact->function_count;
    jsym_contents_free(&contents);
    return compact->header.version;
}

static void check_file(const char *path, uint32_t version)
{
    char text_path[PATH_MAX];
    char expected[LARGEST_FILE] = "";
    char actual[LARGEST_FILE] = "";
    FILE *out = fmemopen(actual, sizeof actual, "w");
    size_t size = load(path, stored);
    struct jsym_code_map map = {0};

    snprintf(text_path, sizeof text_path, "%.*s.txt", (int)(strrchr(path, '.') - path), path);
    load(text_path, expected);
    assert_int_equal(print_symfile(out, size), version);
    fclose(out);
    assert_string_equal(actual, expected);

    struct mock_reading reading = mock_read_symbols(&map, stored, size);
    assert_true(reading.blocks && reading.line_rows && !reading.notices[JSYM_NOTICE_DAMAGED]);
    jsym_code_map_clear(&map);
}

/* An opcode is part of the format if the decoder takes it with some operands. */
static void check_every_opcode_was_seen(void)
{
    for (unsigned opcode = 1; opcode <= JSYM_LINE_OPCODE_BASE; opcode++) {
        const uint8_t program[] = {(uint8_t)opcode, 1, JSYM_LINE_OPCODE_BASE};
        struct jsym_line_reader lines = {.program = jsym_cursor_over(program, sizeof program)};
        REQUIRE(jsym_next_line(&lines) == seen.line_opcodes[opcode], "line opcode %u", opcode);
    }
    for (unsigned opcode = 1; opcode <= PRIMARY_OPCODE; opcode += opcode < 0x40 ? 1 : 0x40) {
        const uint8_t shape[] = {4, (uint8_t)opcode, DW_CFA_def_cfa_offset, 1, 1};
        struct jsym_rule_reader rules = jsym_read_rules(
            jsym_host_arch, jsym_cursor_over(shape, sizeof shape), jsym_cursor_over("", 1));
        bool has_fixed_operands =
            opcode == DW_CFA_def_cfa_expression || opcode == DW_CFA_restore_state;
        REQUIRE((jsym_next_rule(&rules) || has_fixed_operands) == seen.rule_opcodes[opcode],
                "rule opcode %#x", opcode);
    }
}

static void each_version_is_stored_and_decodes(void)
{
    const uint32_t flags =
        JSYM_HAS_SECTIONS | JSYM_HAS_SCOPES | JSYM_IS_PIECE | JSYM_IS_LATER_PIECE;

    for (uint32_t version = 1; version <= JSYM_COMPACT_VERSION; version++) {
        char pattern[PATH_MAX];
        glob_t found;

        snprintf(pattern, sizeof pattern, "testsuite/unit/data/compact-v%u[-.]*symfile", version);
        REQUIRE(glob(pattern, 0, NULL, &found) == 0, "no symfile of version %u is stored", version);
        seen = (struct features){0};
        for (size_t i = 0; i < found.gl_pathc; i++)
            check_file(found.gl_pathv[i], version);
        globfree(&found);
    }
    check_every_opcode_was_seen();
    assert_true((seen.flags & flags) == flags && seen.flags & ~flags);
    assert_true(seen.line_zero && seen.directory);
    assert_true(seen.inlines && seen.variables && seen.unknown_section);
    assert_true(seen.removed && seen.appended && seen.second_text && seen.replaced_item);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {ISOLATED(each_version_is_stored_and_decodes)};

    if (argc == 2)
        return !print_symfile(stdout, load(argv[1], stored));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
