#include "registrar/core/function.h"

#include "registrar/core/shared.h"

_Static_assert((int)JITSYM_RULE_CFA == JSYM_RULE_CFA && (int)JITSYM_RULE_SAVED == JSYM_RULE_SAVED &&
                   (int)JITSYM_RULE_RESTORED == JSYM_RULE_RESTORED &&
                   (int)JITSYM_RULE_HELD == JSYM_RULE_HELD &&
                   (int)JITSYM_RULE_UNDEFINED == JSYM_RULE_UNDEFINED &&
                   (int)JITSYM_RULE_CFA_LOADED == JSYM_RULE_CFA_LOADED &&
                   (int)JITSYM_RULE_AS_AT_ENTRY == JSYM_RULE_AS_AT_ENTRY,
               "rule kinds pass through unchanged");

void jsym_function_init(jitsym_function *function, uintptr_t start, uint32_t size,
                        const uint8_t *record, uint32_t record_length, uint32_t name_length)
{
    function->start = start;
    function->size = size;
    function->record = record;
    function->record_length = record_length;
    function->name_length = name_length;

    const uint8_t *at = record + name_length + 1;
    uint32_t files = jsym_take_uleb(&at);
    function->flags = 0;
    if (__builtin_expect(files >> JSYM_FLAGS_SHIFT, 0)) {
        function->flags = (uint16_t)(files >> JSYM_FLAGS_SHIFT);
        files &= (1u << JSYM_FLAGS_SHIFT) - 1;
        uint32_t sections_length = function->flags & JSYM_HAS_SECTIONS ? jsym_take_uleb(&at) : 0;
        at += sections_length;
    }
    function->file_count = (uint16_t)(files >> 1);
    function->has_line_zero = files & 1;
    function->file_ids = (uint32_t)(at - record);
    function->first_file_id = files >> 1 ? jsym_take_uleb(&at) : 0;
    for (uint32_t i = 1; i < files >> 1; i++)
        jsym_take_uleb(&at);
    function->file_ids_end = (uint32_t)(at - record);
    function->declared_line = jsym_take_uleb(&at);
    function->declared_file = function->declared_line ? (uint16_t)jsym_take_uleb(&at) : 0;
    function->shape_id = jsym_take_uleb(&at);
    uint32_t gaps_length = function->shape_id ? jsym_take_uleb(&at) : 0;
    function->gaps = (uint32_t)(at - record);
    function->lines = function->gaps + gaps_length;
}

const char *jitsym_function_name(const jitsym_function *function)
{
    return (const char *)function->record;
}

const void *jitsym_function_code(const jitsym_function *function)
{
    return (const void *)function->start;
}

size_t jitsym_function_size(const jitsym_function *function)
{
    return function->size;
}

const char *jitsym_function_declared_at(const jitsym_function *function, uint32_t *line)
{
    if (line)
        *line = function->declared_line;
    if (!function->declared_line)
        return NULL;
    return jsym_shared_file(jsym_function_file_id(function, function->declared_file)).path;
}

void jitsym_function_lines(const jitsym_function *function, jitsym_line_visitor *visit,
                           void *context)
{
    struct jsym_record record = jsym_function_record(function);
    uint32_t file_ids[record.file_count + 1];

    jsym_record_file_ids(&record, file_ids);
    for (struct jsym_line_reader lines = jsym_read_lines(&record); jsym_next_line(&lines);) {
        struct jsym_source_file file = {NULL, ""};
        if (lines.row.line && lines.row.file < record.file_count)
            file = jsym_shared_file(file_ids[lines.row.file]);
        visit(context, &(jitsym_line_row){lines.row.offset, lines.row.line, lines.row.column,
                                          file.path, file.directory});
    }
}

struct jsym_rule_reader jsym_function_read_rules(const jitsym_function *function)
{
    return jsym_read_rules(jsym_host_arch, jsym_shared_bytes(function->shape_id),
                           jsym_function_record(function).gaps);
}

void jitsym_function_rules(const jitsym_function *function, jitsym_rule_visitor *visit,
                           void *context)
{
    if (!function->shape_id)
        return;
    struct jsym_rule_reader rules = jsym_function_read_rules(function);
    while (jsym_next_rule(&rules))
        visit(context, &(jitsym_rule_row){rules.rule.offset, (jitsym_rule_kind)rules.rule.kind,
                                          rules.rule.reg, rules.rule.value, rules.rule.addend});
}
