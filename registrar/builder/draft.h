/* Scopes, variables and statements while a builder holds them: draft.c takes the calls, and
 * draft_encode.c turns them into sections of the record. */
#ifndef JSYM_DRAFT_H
#define JSYM_DRAFT_H

#include "format/inlines.h"
#include "registrar/builder/builder.h"
#include "registrar/core/types.h"

enum { JSYM_MAX_EXPRESSION = 11 };

/* Items of one array, linked by their `next`. Links count from 1, and 0 ends the list. */
struct jsym_list {
    uint32_t first, last;
};

struct jsym_draft_scope {
    uint32_t parent;
    uint32_t depth;
    bool is_call;
    struct jsym_inlined_call call; /* its name is in the draft's names */

    /* Filled in by draft_encode.c. */
    uint32_t next;
    uint32_t call_number; /* its own, or that of the call around it */
    struct jsym_list children, variables, ranges;
};

struct jsym_draft_variable {
    uint32_t scope;
    uint32_t name;
    bool is_parameter;
    const jitsym_type *type;

    /* Filled in by draft_encode.c. */
    uint32_t next;
    struct jsym_list locations;
};

struct jsym_scope_row {
    uint32_t offset;
    uint32_t scope;
};

struct jsym_location {
    uint32_t offset;
    uint32_t variable;
    uint32_t next;
    uint8_t length; /* 0: dead */
    /* Or, for a longer one, its offset in the draft's names. */
    uint8_t expression[JSYM_MAX_EXPRESSION];
};

struct jsym_draft {
    jitsym_types *types; /* it holds a reference */
    uint32_t return_type;
    bool has_statements;       /* even if this piece of the function has none */
    struct jsym_buffer scopes; /* the first is the function's */
    struct jsym_buffer variables;
    struct jsym_buffer rows;
    struct jsym_buffer locations;
    struct jsym_buffer statements; /* of struct jsym_line */
    struct jsym_buffer names;
};

/* Gives the builder a draft if it has none. Returns false if the builder is closed, or now is. */
bool jsym_open_draft(jitsym_builder *b);

/* Adds a location with this expression. `room` is how many bytes the place can hold. */
void jsym_add_expression(jitsym_builder *b, struct jsym_location location,
                         struct jsym_cursor expression, uint32_t room);

static inline const uint8_t *jsym_expression_of(const struct jsym_draft *draft,
                                                const struct jsym_location *location)
{
    uint32_t place;

    if (location->length <= JSYM_MAX_EXPRESSION)
        return location->expression;
    memcpy(&place, location->expression, sizeof place);
    return draft->names.bytes + place;
}

void jsym_draft_free(struct jsym_draft *draft);

/* Adds the sections to an open builder that has a draft. `size` is that of the code. */
jitsym_status jsym_encode_scopes(jitsym_builder *b, uint32_t size);

/* Each piece may have to repeat all of the draft, so that is what counts against the limits. */
jitsym_status jsym_check_draft_for_pieces(const struct jsym_draft *draft, size_t piece_count);

/* Sorts the rows, locations and statements by offset. Returns false if memory has run out. */
bool jsym_sort_draft(struct jsym_draft *draft);

/* jsym_encode_scopes for the piece of `size` bytes that takes the offsets [start, end) of `whole`,
 * which is sorted, or NULL for a function with no scopes. */
jitsym_status jsym_encode_scopes_of_piece(jitsym_builder *b, const struct jsym_draft *whole,
                                          uint32_t start, uint64_t end, uint32_t size);

#endif
