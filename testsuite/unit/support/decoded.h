/* Functions as they are read back, by three independent routes, and their check against the input.
 */
#ifndef UNIT_DECODED_H
#define UNIT_DECODED_H

#include "testsuite/unit/support/description.h"

/* Valid during the visit only. Paths are absolute, except perhaps a declaration's. */
struct decoded {
    uintptr_t start;
    uint64_t size;
    const char *name;
    struct place declared;
    struct place *places; /* by rising offset */
    size_t place_count;
    /* NULL if there are no rules. Stores the offset of the last rule that went into the answer. */
    struct frame (*frame_at)(const struct decoded *self, uint32_t offset, uint32_t *since);
    void *rules;
};

typedef void decoded_visitor(void *context, const struct decoded *function);

void decode_with_libdwarf(const uint8_t *symfile, decoded_visitor *visit, void *context);
void decode_compact(const uint8_t *symfile, size_t size, decoded_visitor *visit, void *context);
void decode_with_accessors(const jitsym_function *function, decoded_visitor *visit, void *context);

/* Requires the same name, declaration, and source and frame at every offset. */
void require_same(const struct decoded *actual, struct function expected);

/* For decoders: adds a row, with a copy of the whole path. */
void add_place(struct decoded *function, struct place place, const char *directory);
void free_places(struct decoded *function);

#endif
