/* A record at an address: what listeners are handed. */
#ifndef JSYM_FUNCTION_H
#define JSYM_FUNCTION_H

#include "format/record.h"

#include <jitsym/listener.h>

/* A copy stays valid until the registry next changes. */
struct jitsym_function {
    uintptr_t start;
    const uint8_t *record;
    uint32_t size;
    uint32_t record_length;
};

static inline uintptr_t jsym_function_end(const jitsym_function *function)
{
    return function->start + function->size;
}

static inline struct jsym_record jsym_function_record(const jitsym_function *function)
{
    struct jsym_record record;
    jsym_parse_record(function->record, function->record_length, &record);
    return record;
}

#endif
