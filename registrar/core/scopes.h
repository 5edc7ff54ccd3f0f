/* A record's section of scopes and variables. Only the library that wrote it reads it.
 *
 *     the address of the set of types, or 0, in 8 bytes
 *     the return type's number, JSYM_RETURNS_NOTHING, or 0 if it is not known
 *     the lowest offset, other than 0, at which a parameter gets its first location; or 0
 *     items, as the function's scope holds them, up to its JSYM_ITEM_END
 *
 * An item is its kind in one byte. A variable goes on with its name and its type's number. Then all
 * but an end have the length of their spans in bytes, and then the spans: each an offset, a size,
 * and a DWARF expression behind its one-byte length. A scope's expressions are empty, and its own
 * items follow it. Inlined calls come in the order of their numbers. Numbers are ULEB128. */
#ifndef JSYM_SCOPES_H
#define JSYM_SCOPES_H

#include "registrar/core/function.h"
#include "registrar/core/types.h"

enum jsym_item_kind {
    JSYM_ITEM_END,
    JSYM_ITEM_BLOCK,
    JSYM_ITEM_CALL,
    JSYM_ITEM_PARAMETER,
    JSYM_ITEM_LOCAL
};

#define JSYM_RETURNS_NOTHING UINT32_MAX

struct jsym_scopes {
    jitsym_types *types;
    uint32_t return_type; /* 0: none, or not known */
    bool returns_nothing;
    uint32_t parameters_arrive;
    struct jsym_cursor items;
};

struct jsym_item {
    enum jsym_item_kind kind;
    const char *name;
    uint32_t type;
    struct jsym_cursor spans;
};

/* A span of size 0 is its variable's only one, and holds throughout the scope. */
struct jsym_span {
    uint32_t offset;
    uint32_t size;
    struct jsym_cursor expression;
};

static inline bool jsym_has_scopes(const jitsym_function *function)
{
    return __builtin_expect(function->flags & JSYM_HAS_SCOPES, 0);
}

/* The function must have scopes. */
struct jsym_scopes jsym_read_scopes(const jitsym_function *function);

/* Returns false when there are no more. */
bool jsym_next_item(struct jsym_cursor *items, struct jsym_item *item);
bool jsym_next_span(struct jsym_cursor *spans, struct jsym_span *span);

#endif
