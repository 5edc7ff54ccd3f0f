/* The ELF + DWARF 4 format: its sections, and the units of .debug_info.
 *
 * A unit lists each function's exact range. GDB shows "??" for code that lies in a hole of another
 * unit's range, and holes get filled, by this JIT or by another.
 *
 * A unit that has lines which begin with an inlined call is followed by a unit of those lines
 * alone. It claims no code, and serves only GDB, to find a line's address. In the first unit, such
 * a row would share its address with the callee's: GDB 13 to 18 then drop it if the files differ,
 * and LLDB 14 takes the pair for the end of the prologue.
 *
 * Debuggers demangle only a linkage name, and GDB only in a C++ unit. Functions with mangled names
 * get such units to themselves, so that expressions in the others stay C. */
#include "format/mangling.h"
#include "registrar/symfile/dwarf_cached_types.h"
#include "registrar/symfile/dwarf_erase.h"
#include "registrar/symfile/dwarf_frame.h"
#include "registrar/symfile/dwarf_layout.h"
#include "registrar/symfile/dwarf_line.h"
#include "registrar/symfile/dwarf_scopes.h"

/* clang-format off */
#define FUNCTION_ATTRIBUTES(name)                                           \
    DW_TAG_subprogram, DW_CHILDREN_no,                                      \
    DW_AT_external, DW_FORM_flag_present, name, DW_FORM_strp,               \
    DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data4, DW_AT_type, DW_FORM_ref2

static const uint8_t abbreviations[] = {
    ABBREV_UNIT, DW_TAG_compile_unit, DW_CHILDREN_yes,
    DW_AT_language, DW_FORM_data1, DW_AT_low_pc, DW_FORM_addr,
    DW_AT_ranges, DW_FORM_sec_offset, DW_AT_stmt_list, DW_FORM_sec_offset,
    DW_AT_name, DW_FORM_string, DW_AT_comp_dir, DW_FORM_string, 0, 0,

    ABBREV_FUNCTION, FUNCTION_ATTRIBUTES(DW_AT_name), 0, 0,

    ABBREV_DECLARED_FUNCTION, FUNCTION_ATTRIBUTES(DW_AT_name),
    DW_AT_decl_file, DW_FORM_udata, DW_AT_decl_line, DW_FORM_udata, 0, 0,

    /* A nameless constant, which debuggers pass over. Its value is the rest of the old entry. */
    ABBREV_ERASED, DW_TAG_constant, DW_CHILDREN_no, DW_AT_const_value, DW_FORM_block1, 0, 0,

    ABBREV_WORD_TYPE, DW_TAG_base_type, DW_CHILDREN_no,
    DW_AT_byte_size, DW_FORM_data1, DW_AT_encoding, DW_FORM_data1, DW_AT_name, DW_FORM_string, 0, 0,
    0
};

static const uint8_t extended_abbreviations[] = {
    ABBREV_MANGLED_FUNCTION, FUNCTION_ATTRIBUTES(DW_AT_linkage_name), 0, 0,

    ABBREV_DECLARED_MANGLED_FUNCTION, FUNCTION_ATTRIBUTES(DW_AT_linkage_name),
    DW_AT_decl_file, DW_FORM_udata, DW_AT_decl_line, DW_FORM_udata, 0, 0,

    ABBREV_CALLS_UNIT, DW_TAG_compile_unit, DW_CHILDREN_no,
    DW_AT_language, DW_FORM_data1, DW_AT_low_pc, DW_FORM_addr,
    DW_AT_high_pc, DW_FORM_data1, DW_AT_stmt_list, DW_FORM_sec_offset,
    DW_AT_name, DW_FORM_string, DW_AT_comp_dir, DW_FORM_string, 0, 0
};
/* clang-format on */
#undef FUNCTION_ATTRIBUTES

/* Measuring ------------------------------------------------------------------------------------ */

/* Adds to what a function without scopes takes. */
__attribute__((noinline)) static void measure_scopes(struct jsym_image *image,
                                                     const struct jsym_unit *unit,
                                                     const jitsym_function *function,
                                                     struct jsym_extent *extent)
{
    struct jsym_scopes_writer writer = {
        .unit = unit, .types = &image->types, .sentinel = UINTPTR_MAX};

    if (!image->is_single)
        extent->failed |= !jsym_measure_types(&image->types, function, &extent->bytes[PART_INFO]);
    jsym_put_scopes(&writer, function, 0);
    if (function->flags & JSYM_IS_LATER_PIECE)
        extent->bytes[JSYM_PART_STRINGS] += function->name_length + sizeof JSYM_LATER_PIECE_SUFFIX;
    extent->bytes[PART_INFO] += writer.info.at;
    extent->bytes[PART_RANGES] += writer.ranges.at;
    extent->bytes[PART_LOCATIONS] += writer.locations.at + 1; /* never 0: see `extended` */
}

/* Measures the unit that starts at `functions`, and returns how many it takes. */
static size_t measure_unit(struct jsym_image *image, const jitsym_function *functions,
                           size_t available, struct jsym_extent *extent)
{
    struct jsym_unit unit;
    size_t calling_lines = 0;

    jsym_make_unit(&unit, functions, available, &image->shared_items, NULL);
    size_t count = unit.function_count;
    if (image->is_single && (jsym_has_scopes(functions) || image->types.entries.count))
        jsym_measure_cached_types(&image->types, &unit, functions, extent);
    for (const jitsym_function *function = functions; function < functions + count; function++) {
        if (jsym_has_scopes(function)) {
            measure_scopes(image, &unit, function, extent);
            calling_lines += jsym_put_calling_lines(NULL, function, &unit);
        }
        extent->bytes[JSYM_PART_STRINGS] += function->name_length + 1;
        extent->bytes[PART_INFO] +=
            FUNCTION_ENTRY_BYTES + (function->declared_line ? DECLARATION_BOUND : 0);
        extent->bytes[PART_LINE] += jsym_sequences_bound(function, &unit);
        extent->bytes[PART_FRAME] += function->shape_id ? jsym_fde_bound(function) : 0;
    }
    size_t strings = unit_strings_size(&unit);
    size_t line_header = JSYM_LINE_HEADER_BYTES + unit.file_bytes;
    extent->bytes[PART_INFO] += UNIT_BYTES + strings + WORD_TYPE_BYTES;
    extent->bytes[PART_LINE] += line_header;
    if (calling_lines) {
        extent->bytes[PART_INFO] += CALLS_UNIT_BYTES + strings;
        extent->bytes[PART_LINE] += line_header + calling_lines;
    }
    extent->bytes[PART_RANGES] += (count + image->blank_count + 1) * RANGE_BYTES;
    extent->bytes[PART_LOCATIONS] += unit.is_cplusplus; /* see `extended` */
    extent->bytes[PART_PLACES] += count * sizeof(struct places);
    extent->failed |= unit.failed;
    return count;
}

static void measure_units(struct jsym_image *image, const jitsym_function *functions, size_t count,
                          struct jsym_extent *extent)
{
    for (size_t done = 0; done < count;)
        done += measure_unit(image, functions + done, count - done, extent);
}

/* Writing -------------------------------------------------------------------------------------- */

static void write_preamble(struct jsym_image *image)
{
    jsym_part_put(image, PART_ABBREV, abbreviations, sizeof abbreviations);
    image->parts[PART_FRAME].at = jsym_put_cie(image->parts[PART_FRAME].at);
}

static void write_extended_preamble(struct jsym_image *image)
{
    write_preamble(image);
    image->parts[PART_ABBREV].at--; /* over the zero that ends the table */
    jsym_part_put(image, PART_ABBREV, extended_abbreviations, sizeof extended_abbreviations);
    image->parts[PART_ABBREV].at = jsym_put_scopes_abbreviations(image->parts[PART_ABBREV].at);
}

static uint8_t *put_unit_start(uint8_t *out, const struct jsym_unit *unit, uint8_t abbreviation)
{
    out += sizeof(uint32_t);    /* the length, filled in later */
    out = jsym_put_u16(out, 4); /* version */
    out = jsym_put_u32(out, 0); /* the abbreviations' offset */
    *out++ = sizeof(uintptr_t);

    *out++ = abbreviation;
    *out++ = unit->is_cplusplus ? DW_LANG_C_plus_plus : DW_LANG_C99;
    return out;
}

static uint8_t *put_unit_source(uint8_t *out, const struct jsym_unit *unit, uint32_t line_table)
{
    out = jsym_put_u32(out, line_table);
    out = jsym_put_bytes(out, unit->name, strlen(unit->name) + 1);
    return jsym_put_bytes(out, unit->directory, strlen(unit->directory) + 1);
}

static uint8_t *put_word_type(uint8_t *out)
{
    *out++ = ABBREV_WORD_TYPE;
    *out++ = sizeof(int64_t);
    *out++ = DW_ATE_signed;
    return jsym_put_bytes(out, WORD_TYPE_NAME, sizeof WORD_TYPE_NAME);
}

static void finish_unit(struct jsym_image *image, uint8_t *info, uint8_t *line_table)
{
    jsym_finish_line_table(line_table, image->parts[PART_LINE].at);
    jsym_put_u32(info, (uint32_t)(image->parts[PART_INFO].at - info - sizeof(uint32_t)));
}

static uint8_t *put_function_entry(uint8_t *out, const struct jsym_unit *unit,
                                   const jitsym_function *function, uint32_t name, uint16_t word)
{
    uint32_t line = function->declared_line;

    if (jsym_is_mangled((const char *)function->record))
        *out++ = line ? ABBREV_DECLARED_MANGLED_FUNCTION : ABBREV_MANGLED_FUNCTION;
    else
        *out++ = line ? ABBREV_DECLARED_FUNCTION : ABBREV_FUNCTION;
    out = jsym_put_u32(out, name);
    out = jsym_put_u64(out, function->start);
    out = jsym_put_u32(out, function->size);
    out = jsym_put_u16(out, word);
    if (!line)
        return out;
    uint32_t file_id = jsym_function_file_id(function, function->declared_file);
    return jsym_put_uleb(jsym_put_uleb(out, jsym_file_number(unit, file_id)), line);
}

static void put_range(struct jsym_image *image, uintptr_t start, uintptr_t end)
{
    image->parts[PART_RANGES].at =
        jsym_put_u64(jsym_put_u64(image->parts[PART_RANGES].at, start), end);
}

/* A unit that is being written. The range lists of scopes go after the unit's own. */
struct open_unit {
    struct jsym_unit unit;
    uint8_t *info;
    uint8_t *word; /* its word type, which only two paths precede */
    uint8_t *ranges;
    bool has_scopes;
};

/* The symbol of a later piece gets a name of its own, right after the function's. */
static void rename_later_piece(struct jsym_image *image, const jitsym_function *function)
{
    jsym_image_latest_symbol(image)->st_name = jsym_part_used(image, JSYM_PART_STRINGS);
    jsym_part_put(image, JSYM_PART_STRINGS, function->record, function->name_length);
    jsym_part_put(image, JSYM_PART_STRINGS, JSYM_LATER_PIECE_SUFFIX,
                  sizeof JSYM_LATER_PIECE_SUFFIX);
}

/* Returns the offset of the function's own entries. */
__attribute__((noinline)) static uint32_t write_scopes(struct jsym_image *image,
                                                       struct open_unit *open,
                                                       const jitsym_function *function,
                                                       uint32_t name)
{
    uint8_t *info = image->parts[PART_INFO].start;
    uint8_t *ranges = image->parts[PART_RANGES].start;
    struct jsym_scopes_writer writer = {
        .unit = &open->unit,
        .types = &image->types,
        .unit_offset = (size_t)(open->info - info),
        .word = (size_t)(open->word - info),
        .info = {info, jsym_part_used(image, PART_INFO)},
        .ranges = {ranges, (size_t)(open->ranges - ranges)},
        .locations = {image->parts[PART_LOCATIONS].start, jsym_part_used(image, PART_LOCATIONS)},
        .sentinel = image->sentinel};

    if (function->flags & JSYM_IS_LATER_PIECE)
        rename_later_piece(image, function);
    image->has_types |= jsym_read_scopes(function).types != NULL;
    jsym_put_types(&image->types, function, &writer.info);
    uint32_t entries = (uint32_t)writer.info.at;
    jsym_put_scopes(&writer, function, name);
    image->parts[PART_INFO].at = info + writer.info.at;
    image->parts[PART_LOCATIONS].at = writer.locations.section + writer.locations.at;
    open->ranges = ranges + writer.ranges.at;
    open->has_scopes = true;
    return entries;
}

static void write_function(struct jsym_image *image, struct open_unit *open,
                           const jitsym_function *function)
{
    uint32_t name = jsym_part_used(image, JSYM_PART_STRINGS);
    struct places places = {.entry = jsym_part_used(image, PART_INFO),
                            .range = jsym_part_used(image, PART_RANGES),
                            .fde = function->shape_id ? jsym_part_used(image, PART_FRAME) : 0,
                            .sequences = jsym_part_used(image, PART_LINE)};

    image->parts[JSYM_PART_STRINGS].at = jsym_put_short_bytes(
        image->parts[JSYM_PART_STRINGS].at, function->record, function->name_length + 1);
    jsym_image_put_symbol(image, function, name);
    if (jsym_has_scopes(function))
        places.entry = write_scopes(image, open, function, name);
    else
        image->parts[PART_INFO].at =
            put_function_entry(image->parts[PART_INFO].at, &open->unit, function, name,
                               (uint16_t)(open->word - open->info));
    put_range(image, function->start, jsym_function_end(function));
    if (function->shape_id)
        image->parts[PART_FRAME].at = jsym_put_fde(image->parts[PART_FRAME].at, function);
    image->parts[PART_LINE].at =
        jsym_put_sequences(image->parts[PART_LINE].at, function, &open->unit);
    places.sequences_length = jsym_part_used(image, PART_LINE) - places.sequences;
    jsym_part_put(image, PART_PLACES, &places, sizeof places);
}

/* For the functions that were written last, if they need it. */
__attribute__((noinline)) static void
write_calls_unit(struct jsym_image *image, const struct jsym_unit *unit,
                 struct jsym_cursor line_header, const jitsym_function *functions, size_t count)
{
    uint8_t *line_table = image->parts[PART_LINE].at;
    uint8_t *info = image->parts[PART_INFO].at;
    uint8_t *sequences = line_table + jsym_left(&line_header);
    size_t length = 0;

    for (size_t i = 0; i < count; i++) {
        struct places places;
        if (!jsym_has_scopes(&functions[i]))
            continue;
        memcpy(&places, image->parts[PART_PLACES].at - (count - i) * sizeof places, sizeof places);
        struct jsym_calling_lines lines = {
            (uint32_t)(sequences + length - image->parts[PART_LINE].start),
            (uint32_t)jsym_put_calling_lines(sequences + length, &functions[i], unit)};
        jsym_note_calling_lines(image->parts[PART_INFO].start + places.entry, lines);
        length += lines.length;
    }
    if (!length)
        return;
    uint8_t *out = put_unit_start(info, unit, ABBREV_CALLS_UNIT);
    /* GDB reads no lines of a unit that has no range, or one at 0. So it gets the byte at 1. */
    out = jsym_put_u64(out, 1);
    *out++ = 1;
    image->parts[PART_INFO].at = put_unit_source(out, unit, jsym_part_used(image, PART_LINE));
    image->parts[PART_LINE].at = jsym_put_span(line_table, line_header) + length;
    finish_unit(image, info, line_table);
}

/* Writes the unit that starts at `functions`, and returns how many it took. */
static size_t write_unit(struct jsym_image *image, const jitsym_function *functions,
                         size_t available)
{
    uint8_t *line_table = image->parts[PART_LINE].at;
    struct open_unit open;
    const struct jsym_unit *unit = &open.unit;

    jsym_make_unit(&open.unit, functions, available, &image->shared_items,
                   jsym_put_line_header_start(line_table));
    size_t count = unit->function_count;
    open.info = image->parts[PART_INFO].at;
    uint8_t *out = put_unit_start(open.info, unit, ABBREV_UNIT);
    out = jsym_put_u64(out, 0); /* what the ranges count from */
    out = jsym_put_u32(out, jsym_part_used(image, PART_RANGES));
    open.word = put_unit_source(out, unit, jsym_part_used(image, PART_LINE));
    open.ranges = image->parts[PART_RANGES].at + (count + image->blank_count + 1) * RANGE_BYTES;
    open.has_scopes = false;
    image->parts[PART_INFO].at = put_word_type(open.word);
    image->parts[PART_LINE].at = jsym_put_line_header_end(line_table, unit->file_table);
    if (image->types.cached.set_serial)
        jsym_write_cached_types(image, functions);

    struct jsym_cursor line_header = {line_table, image->parts[PART_LINE].at, false};
    for (size_t i = 0; i < count; i++)
        write_function(image, &open, &functions[i]);

    for (size_t i = 0; i < image->blank_count; i++)
        put_range(image, image->blanks[i].start, image->blanks[i].end);
    put_range(image, 0, 0);
    image->parts[PART_RANGES].at = open.ranges;
    *image->parts[PART_INFO].at++ = 0; /* no more children */
    finish_unit(image, open.info, line_table);
    if (open.has_scopes)
        write_calls_unit(image, unit, line_header, functions, count);
    return count;
}

static void write_units(struct jsym_image *image, const jitsym_function *functions, size_t count)
{
    for (size_t done = 0; done < count;)
        done += write_unit(image, functions + done, count - done);
}

/* The format ----------------------------------------------------------------------------------- */

static const char dwarf_section_names[] = JSYM_COMMON_SECTION_NAMES
    ".debug_str\0.debug_abbrev\0.debug_line\0.debug_ranges\0.debug_frame\0.debug_info\0.debug_loc";

enum {
    NAME_STR = JSYM_NAME_OWN,
    NAME_ABBREV = NAME_STR + sizeof ".debug_str",
    NAME_LINE = NAME_ABBREV + sizeof ".debug_abbrev",
    NAME_RANGES = NAME_LINE + sizeof ".debug_line",
    NAME_FRAME = NAME_RANGES + sizeof ".debug_ranges",
    NAME_INFO = NAME_FRAME + sizeof ".debug_frame",
    NAME_LOCATIONS = NAME_INFO + sizeof ".debug_info"
};

static const struct jsym_section_spec dwarf_sections[] = {
    {NAME_STR, SHT_PROGBITS, JSYM_PART_STRINGS}, {NAME_ABBREV, SHT_PROGBITS, PART_ABBREV},
    {NAME_LINE, SHT_PROGBITS, PART_LINE},        {NAME_RANGES, SHT_PROGBITS, PART_RANGES},
    {NAME_FRAME, SHT_PROGBITS, PART_FRAME},      {NAME_INFO, SHT_PROGBITS, PART_INFO},
};

static const struct jsym_section_spec extended_sections[] = {
    {NAME_STR, SHT_PROGBITS, JSYM_PART_STRINGS}, {NAME_ABBREV, SHT_PROGBITS, PART_ABBREV},
    {NAME_LINE, SHT_PROGBITS, PART_LINE},        {NAME_RANGES, SHT_PROGBITS, PART_RANGES},
    {NAME_FRAME, SHT_PROGBITS, PART_FRAME},      {NAME_LOCATIONS, SHT_PROGBITS, PART_LOCATIONS},
    {NAME_INFO, SHT_PROGBITS, PART_INFO},
};

enum { USUAL_PATH_BYTES = 48 };

static const struct jsym_format extended_format = {
    .magic = JSYM_MAGIC_DWARF,
    .view_count = 1,
    .section_names = dwarf_section_names,
    .section_names_size = sizeof dwarf_section_names,
    .sections = extended_sections,
    .section_count = sizeof extended_sections / sizeof *extended_sections,
    .part_count = PART_LOCATIONS + 1,
    .preamble = {.bytes = {[PART_ABBREV] = sizeof abbreviations + sizeof extended_abbreviations +
                                           JSYM_SCOPES_ABBREVIATIONS_BOUND,
                           [PART_FRAME] = JSYM_MAX_CIE_BYTES}},
    .append_overhead = {.bytes = {[PART_INFO] = UNIT_BYTES + WORD_TYPE_BYTES + USUAL_PATH_BYTES,
                                  [PART_LINE] = JSYM_LINE_HEADER_BYTES + USUAL_PATH_BYTES,
                                  [PART_RANGES] = RANGE_BYTES}},
    .begin = write_extended_preamble,
    .measure = measure_units,
    .write = write_units,
    .erase = jsym_erase_dwarf_function,
};

const struct jsym_format jsym_dwarf_format = {
    .magic = JSYM_MAGIC_DWARF,
    .view_count = 1,
    .section_names = dwarf_section_names,
    .section_names_size = NAME_LOCATIONS,
    .sections = dwarf_sections,
    .section_count = sizeof dwarf_sections / sizeof *dwarf_sections,
    .part_count = PART_PLACES + 1,
    .extended = &extended_format,
    .preamble =
        {.bytes = {[PART_ABBREV] = sizeof abbreviations, [PART_FRAME] = JSYM_MAX_CIE_BYTES}},
    .append_overhead = {.bytes = {[PART_INFO] = UNIT_BYTES + WORD_TYPE_BYTES + USUAL_PATH_BYTES,
                                  [PART_LINE] = JSYM_LINE_HEADER_BYTES + USUAL_PATH_BYTES,
                                  [PART_RANGES] = RANGE_BYTES}},
    .begin = write_preamble,
    .measure = measure_units,
    .write = write_units,
    .erase = jsym_erase_dwarf_function,
};
