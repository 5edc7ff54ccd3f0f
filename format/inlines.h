/* A record's section of inlined calls. Reading it takes no memory and no lock.
 *
 *     the number of rows and of calls, 32 bits each
 *     the rows, by rising offset
 *     the calls, each before those inlined into it; they are numbered from 1
 *     the names
 *
 * Rows and calls are stored as the structures below, at any alignment. */
#ifndef JSYM_INLINES_H
#define JSYM_INLINES_H

#include "format/record.h"

struct jsym_inline_row {
    uint32_t offset;
    uint32_t call; /* the innermost from here on; 0: none */
};

/* Files go by their number in the record. */
struct jsym_inlined_call {
    uint32_t caller;        /* 0: the function itself */
    uint32_t last_inside;   /* the calls after this one, up to that one, lie inside it */
    uint32_t name;          /* an offset in the names */
    uint32_t declared_line; /* 0: not given */
    uint32_t call_line;     /* where the caller calls it; never 0 */
    uint32_t call_column;
    uint16_t declared_file;
    uint16_t call_file;
};

struct jsym_inlines {
    uint32_t row_count;
    uint32_t call_count;
    const uint8_t *rows;
    const uint8_t *calls;
    struct jsym_cursor names;
};

/* `sections` are a record's. With no inlined calls, or with damage, both counts are 0. */
struct jsym_inlines jsym_read_inlines(struct jsym_cursor sections);

/* `index` counts from 0 and must be under `row_count`. */
struct jsym_inline_row jsym_inline_row(const struct jsym_inlines *inlines, uint32_t index);

/* The number of the innermost call at `offset`, or 0. The whole chain is:
 *
 *     for (n = jsym_innermost_call(&in, offset); jsym_get_call(&in, n, &call); n = call.caller)
 */
uint32_t jsym_innermost_call(const struct jsym_inlines *inlines, uint32_t offset);

/* Returns false for number 0, and on damage. */
bool jsym_get_call(const struct jsym_inlines *inlines, uint32_t number,
                   struct jsym_inlined_call *call);

const char *jsym_call_name(const struct jsym_inlines *inlines,
                           const struct jsym_inlined_call *call);

#endif
