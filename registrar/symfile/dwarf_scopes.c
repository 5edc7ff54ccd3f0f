/* A function's entries are, in one stretch:
 *
 *     an inert entry that holds a struct extent, for erasing
 *     an abstract subprogram for each inlined call; GDB indexes only those by name
 *     the subprogram, and all that is inside it
 */
#include "registrar/symfile/dwarf_scopes.h"

#include "format/inlines.h"
#include "format/mangling.h"
#include "registrar/symfile/dwarf_line.h"
#include "registrar/symfile/image.h"

struct extent {
    uint32_t length;
    uint32_t locations, locations_end;
    struct jsym_calling_lines calling_lines;
};

enum { DEEPEST_NAMED_SCOPE = 32 }; /* debuggers read nested entries by recursion */

enum { DECLARED = 1, TYPED = 2 };
enum { NOWHERE, IN_ONE_PLACE, IN_A_LIST, LOCATION_KINDS };

enum {
    ABBREV_INERT = JSYM_FIRST_SCOPES_ABBREV,
    ABBREV_INERT_WITH_LIST,
    ABBREV_CONCRETE, /* these two plus DECLARED, plus TYPED */
    ABBREV_MANGLED_CONCRETE = ABBREV_CONCRETE + DECLARED + TYPED + 1,
    ABBREV_ABSTRACT = ABBREV_MANGLED_CONCRETE + DECLARED + TYPED + 1, /* these two plus DECLARED */
    ABBREV_MANGLED_ABSTRACT = ABBREV_ABSTRACT + DECLARED + 1,
    ABBREV_NAMED_SCOPE = ABBREV_MANGLED_ABSTRACT + DECLARED + 1,
    ABBREV_CALL,
    ABBREV_BLOCK,
    ABBREV_WRAPPER,
    ABBREV_PIECE,
    ABBREV_TYPED_PIECE,
    ABBREV_MANGLED_PIECE,
    ABBREV_TYPED_MANGLED_PIECE,
    ABBREV_PARAMETER, /* these two plus the location_kind */
    ABBREV_LOCAL = ABBREV_PARAMETER + LOCATION_KINDS
};

/* clang-format off */
#define LIST DW_AT_location, DW_FORM_sec_offset
#define DECLARATION DW_AT_decl_file, DW_FORM_data2, DW_AT_decl_line, DW_FORM_udata
#define INERT DW_TAG_constant, DW_CHILDREN_no, DW_AT_const_value, DW_FORM_block4
#define ABSTRACT DW_TAG_subprogram, DW_CHILDREN_no, JSYM_AT_NAME, DW_AT_inline, DW_FORM_data1
#define MANGLED_ABSTRACT ABSTRACT, DW_AT_linkage_name, DW_FORM_string
#define FUNCTION(name)                                                                  \
    DW_TAG_subprogram, DW_CHILDREN_yes, DW_AT_external, DW_FORM_flag_present,           \
    DW_AT_prototyped, DW_FORM_flag_present, name, DW_FORM_strp,                         \
    DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data4, DW_AT_frame_base, DW_FORM_exprloc
#define FUNCTIONS(code, name)                                                           \
    code, FUNCTION(name), 0, 0,                                                         \
    (code) + DECLARED, FUNCTION(name), DECLARATION, 0, 0,                               \
    (code) + TYPED, FUNCTION(name), JSYM_AT_TYPE, 0, 0,                                 \
    (code) + DECLARED + TYPED, FUNCTION(name), DECLARATION, JSYM_AT_TYPE, 0, 0
#define PIECE(name)                                                                     \
    DW_CHILDREN_yes, name, DW_FORM_strp,                                                \
    DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data4, DW_AT_frame_base, DW_FORM_exprloc
#define VARIABLE DW_CHILDREN_no, JSYM_AT_NAME, JSYM_AT_TYPE
#define VARIABLES(code, tag)                                                            \
    (code) + NOWHERE, tag, VARIABLE, 0, 0,                                              \
    (code) + IN_ONE_PLACE, tag, VARIABLE, DW_AT_location, DW_FORM_exprloc, 0, 0,        \
    (code) + IN_A_LIST, tag, VARIABLE, LIST, 0, 0

static const uint8_t scope_abbreviations[] = {
    ABBREV_INERT, INERT, 0, 0,
    ABBREV_INERT_WITH_LIST, INERT, LIST, 0, 0,

    FUNCTIONS(ABBREV_CONCRETE, DW_AT_name),
    FUNCTIONS(ABBREV_MANGLED_CONCRETE, DW_AT_linkage_name),
    ABBREV_WRAPPER, DW_TAG_inlined_subroutine, PIECE(DW_AT_name),
    DW_AT_call_file, DW_FORM_data1, DW_AT_call_line, DW_FORM_data1, 0, 0,
    ABBREV_PIECE, DW_TAG_subprogram, PIECE(DW_AT_name), 0, 0,
    ABBREV_TYPED_PIECE, DW_TAG_subprogram, PIECE(DW_AT_name), JSYM_AT_TYPE, 0, 0,
    ABBREV_MANGLED_PIECE, DW_TAG_subprogram, PIECE(DW_AT_linkage_name), 0, 0,
    ABBREV_TYPED_MANGLED_PIECE, DW_TAG_subprogram, PIECE(DW_AT_linkage_name), JSYM_AT_TYPE, 0, 0,
    ABBREV_ABSTRACT, ABSTRACT, 0, 0,
    ABBREV_ABSTRACT + DECLARED, ABSTRACT, DECLARATION, 0, 0,
    ABBREV_MANGLED_ABSTRACT, MANGLED_ABSTRACT, 0, 0,
    ABBREV_MANGLED_ABSTRACT + DECLARED, MANGLED_ABSTRACT, DECLARATION, 0, 0,
    ABBREV_NAMED_SCOPE, DW_TAG_module, DW_CHILDREN_yes, JSYM_AT_NAME, 0, 0,
    ABBREV_CALL, DW_TAG_inlined_subroutine, DW_CHILDREN_yes,
    DW_AT_abstract_origin, DW_FORM_ref4, DW_AT_call_file, DW_FORM_data2,
    DW_AT_call_line, DW_FORM_udata, DW_AT_call_column, DW_FORM_udata,
    DW_AT_ranges, DW_FORM_sec_offset, 0, 0,
    ABBREV_BLOCK, DW_TAG_lexical_block, DW_CHILDREN_yes, DW_AT_ranges, DW_FORM_sec_offset, 0, 0,
    VARIABLES(ABBREV_PARAMETER, DW_TAG_formal_parameter),
    VARIABLES(ABBREV_LOCAL, DW_TAG_variable),
};
/* clang-format on */

_Static_assert(ABBREV_LOCAL + LOCATION_KINDS <= JSYM_FIRST_TYPE_ABBREV, "the codes are apart");
_Static_assert(sizeof scope_abbreviations + JSYM_TYPE_ABBREVIATIONS_BOUND <=
                   JSYM_SCOPES_ABBREVIATIONS_BOUND,
               "the bound holds");

uint8_t *jsym_put_scopes_abbreviations(uint8_t *out)
{
    out = jsym_put_bytes(out, scope_abbreviations, sizeof scope_abbreviations);
    return jsym_put_type_abbreviations(out);
}

bool jsym_has_mangled_call(const jitsym_function *function)
{
    struct jsym_inlines inlines = jsym_read_inlines(jsym_function_record(function).sections);
    struct jsym_inlined_call call;

    for (uint32_t number = 1; jsym_get_call(&inlines, number, &call); number++)
        if (jsym_is_mangled(jsym_call_name(&inlines, &call)))
            return true;
    return false;
}

/* Scopes and variables ------------------------------------------------------------------------- */

struct job {
    struct jsym_scopes_writer *writer;
    const jitsym_function *function;
    struct jsym_scopes scopes;
    struct jsym_inlines inlines;
    const uint32_t *file_ids;
    uint32_t calls_written;
    struct jsym_sink next_abstract;
};

static void put_position(struct jsym_sink *info, const struct job *job, uint32_t file,
                         uint32_t line)
{
    if (!line)
        return;
    jsym_sink_fixed(info, jsym_file_number(job->writer->unit, job->file_ids[file]), 2);
    jsym_sink_uleb(info, line);
}

static void put_named(struct jsym_sink *info, unsigned abbreviation, struct jsym_cursor name)
{
    jsym_sink_byte(info, abbreviation);
    jsym_sink_bytes(info, name.at, jsym_left(&name));
    jsym_sink_byte(info, 0);
}

/* An inlined call has no ELF symbol, so GDB finds it only by the names of this entry and of those
 * around it. They are modules, because a namespace would hide a class of its name. Returns the
 * entry's offset. */
static size_t put_abstract(struct jsym_sink *info, const struct job *job,
                           const struct jsym_inlined_call *call)
{
    const char *name = jsym_call_name(&job->inlines, call);
    bool is_mangled = jsym_is_mangled(name);
    struct jsym_identifiers identifiers = jsym_read_identifiers(name);
    unsigned depth = 0;

    if (identifiers.count > DEEPEST_NAMED_SCOPE)
        identifiers.count = 0;
    for (; identifiers.count > 1; depth++)
        put_named(info, ABBREV_NAMED_SCOPE, jsym_next_identifier(&identifiers));
    size_t entry = info->at;
    put_named(info,
              (is_mangled ? ABBREV_MANGLED_ABSTRACT : ABBREV_ABSTRACT) +
                  (call->declared_line ? DECLARED : 0),
              identifiers.count ? jsym_next_identifier(&identifiers)
                                : jsym_cursor_over(name, strlen(name)));
    jsym_sink_byte(info, DW_INL_inlined);
    if (is_mangled)
        jsym_sink_bytes(info, name, strlen(name) + 1);
    put_position(info, job, call->declared_file, call->declared_line);
    for (; depth; depth--)
        jsym_sink_byte(info, 0);
    return entry;
}

enum { SENTINEL_BYTES = 11 };

static size_t location_length(const struct job *job, struct jsym_cursor expression)
{
    return (job->writer->sentinel ? SENTINEL_BYTES : 0) + jsym_left(&expression);
}

static void put_location_expression(struct jsym_sink *sink, const struct job *job,
                                    struct jsym_cursor expression)
{
    if (job->writer->sentinel) {
        jsym_sink_byte(sink, DW_OP_const8u);
        jsym_sink_fixed(sink, job->writer->sentinel, 8);
        jsym_sink_bytes(sink, (uint8_t[]){DW_OP_deref, DW_OP_drop}, 2);
    }
    jsym_sink_bytes(sink, expression.at, jsym_left(&expression));
}

/* Writes a range list or a location list, and the reference to it. */
static void put_span_list(struct job *job, struct jsym_sink *list, struct jsym_cursor spans)
{
    jsym_sink_fixed(&job->writer->info, list->at, 4);
    for (struct jsym_span span; jsym_next_span(&spans, &span);) {
        jsym_sink_fixed(list, job->function->start + span.offset, 8);
        jsym_sink_fixed(list, job->function->start + span.offset + span.size, 8);
        if (jsym_left(&span.expression)) {
            jsym_sink_fixed(list, location_length(job, span.expression), 2);
            put_location_expression(list, job, span.expression);
        }
    }
    jsym_sink_fixed(list, 0, 8);
    jsym_sink_fixed(list, 0, 8);
}

static void put_variable(struct job *job, const struct jsym_item *item)
{
    struct jsym_sink *info = &job->writer->info;
    struct jsym_cursor spans = item->spans;
    struct jsym_span first;
    unsigned location_kind = NOWHERE;

    if (jsym_next_span(&spans, &first))
        location_kind = first.size ? IN_A_LIST : IN_ONE_PLACE;
    jsym_sink_named(
        info, (item->kind == JSYM_ITEM_LOCAL ? ABBREV_LOCAL : ABBREV_PARAMETER) + location_kind,
        item->name);
    jsym_put_type_reference(job->writer->types, info,
                            jsym_type_by_number(job->scopes.types, item->type));
    if (location_kind == IN_A_LIST) {
        put_span_list(job, &job->writer->locations, item->spans);
    } else if (location_kind == IN_ONE_PLACE) {
        jsym_sink_uleb(info, location_length(job, first.expression));
        put_location_expression(info, job, first.expression);
    }
}

static void put_scope(struct job *job, const struct jsym_item *item)
{
    struct jsym_sink *info = &job->writer->info;
    struct jsym_inlined_call call;

    if (item->kind == JSYM_ITEM_CALL && jsym_get_call(&job->inlines, ++job->calls_written, &call)) {
        jsym_sink_byte(info, ABBREV_CALL);
        jsym_sink_fixed(
            info, put_abstract(&job->next_abstract, job, &call) - job->writer->unit_offset, 4);
        put_position(info, job, call.call_file, call.call_line);
        jsym_sink_uleb(info, call.call_column);
    } else {
        jsym_sink_byte(info, ABBREV_BLOCK);
    }
    put_span_list(job, &job->writer->ranges, item->spans);
}

static void put_code(struct job *job, unsigned abbreviation, uint32_t name)
{
    struct jsym_sink *info = &job->writer->info;

    jsym_sink_byte(info, abbreviation);
    jsym_sink_fixed(info, name, 4);
    jsym_sink_fixed(info, job->function->start, 8);
    jsym_sink_fixed(info, job->function->size, 4);
    jsym_sink_bytes(info, (uint8_t[]){1, DW_OP_call_frame_cfa}, 2);
}

/* GDB names a frame after the innermost subprogram, but `break NAME` finds only outermost ones. So
 * a later piece is nested in a wrapper that has its symbol's name. That poses as an inlined call,
 * because LLDB 14 crashes on blocks in a subprogram that lies in another. */
static void put_subprogram(struct job *job, uint32_t name)
{
    const jitsym_function *function = job->function;
    struct jsym_sink *info = &job->writer->info;
    bool is_nested = function->flags & JSYM_IS_LATER_PIECE;
    bool is_typed = !job->scopes.returns_nothing;
    bool is_mangled = jsym_is_mangled((const char *)function->record);
    bool is_empty = true;

    if (is_nested) {
        put_code(job, ABBREV_WRAPPER, name + function->name_length + 1);
        jsym_sink_byte(info,
                       function->file_count != 0); /* GDB wants a call site, but never shows it */
        jsym_sink_byte(info, 0);
        put_code(job, (is_mangled ? ABBREV_MANGLED_PIECE : ABBREV_PIECE) + is_typed, name);
    } else {
        put_code(job,
                 (is_mangled ? ABBREV_MANGLED_CONCRETE : ABBREV_CONCRETE) +
                     (function->declared_line ? DECLARED : 0) + (is_typed ? TYPED : 0),
                 name);
        put_position(info, job, function->declared_file, function->declared_line);
    }
    if (job->scopes.return_type)
        jsym_put_type_reference(job->writer->types, info,
                                jsym_type_by_number(job->scopes.types, job->scopes.return_type));
    else if (is_typed)
        jsym_sink_fixed(info, job->writer->word, 4);

    for (struct jsym_item item; jsym_next_item(&job->scopes.items, &item);) {
        bool is_scope = item.kind == JSYM_ITEM_BLOCK || item.kind == JSYM_ITEM_CALL;
        if (is_scope) {
            put_scope(job, &item);
        } else if (item.kind != JSYM_ITEM_END) {
            put_variable(job, &item);
        } else {
            if (is_empty) /* llvm-dwarfdump 14 warns of a parent with no child */
                jsym_sink_bytes(info, (uint8_t[]){JSYM_ABBREV_ERASED, 0}, 2);
            jsym_sink_byte(info, 0);
        }
        is_empty = is_scope;
    }
    if (is_nested)
        jsym_sink_byte(info, 0);
}

enum { INERT_HEAD_BYTES = 5 };

void jsym_put_scopes(struct jsym_scopes_writer *writer, const jitsym_function *function,
                     uint32_t name)
{
    struct jsym_record record = jsym_function_record(function);
    uint32_t file_ids[record.file_count + 1];
    struct job job = {.writer = writer,
                      .function = function,
                      .scopes = jsym_read_scopes(function),
                      .inlines = jsym_read_inlines(record.sections),
                      .file_ids = file_ids};
    struct jsym_sink *info = &writer->info;
    struct jsym_sink head = *info;
    struct extent extent = {.locations = (uint32_t)writer->locations.at};
    struct jsym_inlined_call call;

    jsym_record_file_ids(&record, file_ids);
    info->at += INERT_HEAD_BYTES + sizeof extent;
    job.next_abstract.at = info->at;
    for (uint32_t number = 1; jsym_get_call(&job.inlines, number, &call); number++)
        put_abstract(info, &job, &call);
    put_subprogram(&job, name);

    extent.length = (uint32_t)(info->at - head.at);
    extent.locations_end = (uint32_t)writer->locations.at;
    jsym_sink_byte(&head, ABBREV_INERT);
    jsym_sink_fixed(&head, sizeof extent, 4);
    jsym_sink_bytes(&head, &extent, sizeof extent);
}

/* Erasing -------------------------------------------------------------------------------------- */

void jsym_note_calling_lines(uint8_t *entries, struct jsym_calling_lines lines)
{
    memcpy(entries + INERT_HEAD_BYTES + offsetof(struct extent, calling_lines), &lines,
           sizeof lines);
}

static void make_inert(uint8_t *entry, uint8_t code, uint32_t value_length)
{
    uint8_t head[INERT_HEAD_BYTES] = {code};

    jsym_put_u32(head + 1, value_length);
    jsym_patch_at_once(entry, head, sizeof head);
}

/* The end of each list but the last becomes an entry that selects the base address 0. */
static void join_location_lists(uint8_t *at, const uint8_t *end)
{
    enum { PAIR_BYTES = 16 };

    while (at + PAIR_BYTES < end) {
        uint64_t start;
        uint16_t length;
        memcpy(&start, at, sizeof start);
        memcpy(&length, at + PAIR_BYTES, sizeof length);
        if (!start)
            jsym_store_at_once(at, UINT64_MAX);
        at += PAIR_BYTES + (start ? sizeof length + length : 0);
    }
}

/* One store hides all the entries. The rest is for readelf, which warns of a location list that no
 * entry refers to: the lists become one, and the inert entry takes that. */
void jsym_erase_scopes(uint8_t *entries, uint8_t *locations, uint8_t *lines)
{
    struct extent extent;

    memcpy(&extent, entries + INERT_HEAD_BYTES, sizeof extent);
    if (extent.calling_lines.length)
        jsym_erase_sequences(lines + extent.calling_lines.offset, extent.calling_lines.length);
    uint32_t value_length = extent.length - INERT_HEAD_BYTES;
    make_inert(entries, ABBREV_INERT, value_length);
    if (extent.locations == extent.locations_end)
        return;
    join_location_lists(locations + extent.locations, locations + extent.locations_end);
    jsym_put_u32(entries + extent.length - sizeof(uint32_t), extent.locations);
    make_inert(entries, ABBREV_INERT_WITH_LIST, value_length - (uint32_t)sizeof(uint32_t));
}
