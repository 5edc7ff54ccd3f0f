/* A record at an address: what listeners are handed. */
#ifndef JSYM_FUNCTION_H
#define JSYM_FUNCTION_H

#include "format/record.h"
#include "format/rules.h"
#include "registrar/support/range.h"

#include <jitsym/listener.h>

/* A copy stays valid until the registry next changes. */
struct jitsym_function {
    uintptr_t start;
    const uint8_t *record;
    uint32_t size;
    uint32_t record_length;

    /* The record taken apart, by offsets in it, so that it is parsed once and can be copied. */
    uint32_t name_length;
    uint32_t file_ids, file_ids_end;
    uint32_t gaps, lines;
    uint32_t declared_line;
    uint32_t shape_id;
    uint32_t first_file_id; /* 0: it has no file */
    uint16_t file_count;
    uint16_t declared_file;
    uint16_t flags; /* of enum jsym_record_flag */
    bool has_line_zero;
};

/* Reads from one of our own records. They need no checks, and every merge reads each of them. */
static inline uint32_t jsym_take_uleb(const uint8_t **at)
{
    uint32_t value = *(*at)++;

    if (__builtin_expect(value < 0x80, 1))
        return value;
    for (unsigned shift = 7; (*at)[-1] & 0x80; shift += 7)
        value += (*(*at)++ - 1u) << shift; /* the 1 cancels the continuation bit before it */
    return value;
}

static inline uintptr_t jsym_function_end(const jitsym_function *function)
{
    return function->start + function->size;
}

static inline struct jsym_range jsym_function_range(const jitsym_function *function)
{
    return (struct jsym_range){function->start, jsym_function_end(function)};
}

static inline uint32_t jsym_function_file_id(const jitsym_function *function, uint32_t file)
{
    const uint8_t *at = function->record + function->file_ids;
    uint32_t id = function->first_file_id;

    for (uint32_t i = 0; file && i <= file; i++)
        id = jsym_take_uleb(&at);
    return id;
}

/* `record` must be one that the builder made. */
void jsym_function_init(jitsym_function *function, uintptr_t start, uint32_t size,
                        const uint8_t *record, uint32_t record_length, uint32_t name_length);

/* The function must have rules. Needs the library's lock. */
struct jsym_rule_reader jsym_function_read_rules(const jitsym_function *function);

static inline struct jsym_cursor jsym_function_sections(const jitsym_function *function)
{
    const uint8_t *end = function->record + function->file_ids;
    const uint8_t *at = end;

    if (function->flags & JSYM_HAS_SECTIONS) {
        at = function->record + function->name_length + 1;
        jsym_take_uleb(&at); /* the flags */
        jsym_take_uleb(&at); /* the length */
    }
    return (struct jsym_cursor){at, end, false};
}

/* Empty if the function has no such section. */
static inline struct jsym_cursor jsym_function_section(const jitsym_function *function,
                                                       enum jsym_section_tag tag)
{
    return jsym_find_section(jsym_function_sections(function), tag);
}

static inline struct jsym_record jsym_function_record(const jitsym_function *function)
{
    const uint8_t *bytes = function->record;

    return (struct jsym_record){
        .name = (const char *)bytes,
        .name_length = function->name_length,
        .flags = function->flags,
        .sections = jsym_function_sections(function),
        .file_count = function->file_count,
        .file_ids = {bytes + function->file_ids, bytes + function->file_ids_end, false},
        .declared_line = function->declared_line,
        .declared_file = function->declared_file,
        .shape_id = function->shape_id,
        .gaps = {bytes + function->gaps, bytes + function->lines, false},
        .lines = {bytes + function->lines, bytes + function->record_length, false},
        .has_line_zero = function->has_line_zero};
}

#endif
