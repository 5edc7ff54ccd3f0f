#include "registrar/core/function.h"

#include "format/rules.h"
#include "registrar/core/shared.h"

_Static_assert((int)JITSYM_RULE_CFA == JSYM_RULE_CFA && (int)JITSYM_RULE_SAVED == JSYM_RULE_SAVED &&
                   (int)JITSYM_RULE_RESTORED == JSYM_RULE_RESTORED,
               "rule kinds pass through unchanged");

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
    struct jsym_record record = jsym_function_record(function);

    if (line)
        *line = record.declared_line;
    if (!record.declared_line)
        return NULL;
    for (uint32_t i = 0; i < record.declared_file; i++)
        jsym_get_uleb(&record.file_ids);
    return jsym_shared_file(jsym_get_uleb(&record.file_ids)).path;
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

void jitsym_function_rules(const jitsym_function *function, jitsym_rule_visitor *visit,
                           void *context)
{
    struct jsym_record record = jsym_function_record(function);

    if (!record.shape_id)
        return;
    struct jsym_rule_reader rules =
        jsym_read_rules(jsym_host_arch, jsym_shared_bytes(record.shape_id), record.gaps);
    while (jsym_next_rule(&rules))
        visit(context, &(jitsym_rule_row){rules.rule.offset, (jitsym_rule_kind)rules.rule.kind,
                                          rules.rule.reg, rules.rule.value});
}
