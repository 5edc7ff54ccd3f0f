/* A whole compact symfile, decoded from a buffer and checked. */
#ifndef JSYM_CONTENTS_H
#define JSYM_CONTENTS_H

#include "format/compact.h"

struct jsym_contents {
    const uint8_t *bytes;
    struct jsym_compact compact;
    struct jsym_compact_function *functions; /* the live ones, rising and disjoint */
    size_t function_count;
    struct jsym_indexed_item {
        uint32_t id;
        uint32_t index;
        struct jsym_compact_section place;
    } * items;           /* by id, then by index */
    bool lost_functions; /* to damage */
    bool out_of_memory;
};

/* Needs jsym_contents_free whatever the verdict. Keeps pointers to `bytes` and to `contents`. */
enum jsym_compact_verdict jsym_contents_load(struct jsym_contents *contents, const void *bytes,
                                             size_t size);

void jsym_contents_free(struct jsym_contents *contents);

/* These return false on damage. */
bool jsym_contents_record(const struct jsym_contents *contents,
                          const struct jsym_compact_function *function, struct jsym_record *record);
bool jsym_contents_item(const struct jsym_contents *contents, uint32_t id,
                        struct jsym_cursor *item);

#endif
