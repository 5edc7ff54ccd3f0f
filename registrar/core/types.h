/* Sets of types. Types may form cycles, so it is the set that is counted and freed. */
#ifndef JSYM_TYPES_H
#define JSYM_TYPES_H

#include "registrar/support/buffer.h"

#include <jitsym/variables.h>
#include <stdatomic.h>

enum jsym_type_kind {
    JSYM_TYPE_BASE,
    JSYM_TYPE_POINTER,
    JSYM_TYPE_ARRAY,
    JSYM_TYPE_NAMED,
    JSYM_TYPE_STRUCT,
    JSYM_TYPE_ENUM
};

/* Of a structure, or of an enumeration. */
struct jsym_type_member {
    struct jsym_type_member *next;
    jitsym_type *type; /* NULL for an enumerator */
    int64_t value;     /* or the offset */
    char name[];
};

struct jitsym_type {
    /* These never change. */
    jitsym_status status;
    enum jsym_type_kind kind;
    jitsym_types *set;
    jitsym_type *target;
    const char *name;
    uint32_t number; /* in the set, from 1 */
    uint32_t size;
    uint32_t count;   /* an array's */
    uint8_t encoding; /* DW_ATE_*, of a base type or an enumeration */

    /* The rest needs the library's lock. */
    bool is_sealed; /* another type holds it by value; this rules out one that holds itself */
    uint32_t depth;
    struct jsym_type_member *members, *last_member;
};

struct jitsym_types {
    atomic_size_t references;
    uint64_t serial; /* no other set ever has the same */
    /* The rest needs the library's lock. */
    struct jsym_buffer by_number;    /* of pointers */
    size_t member_count, name_bytes; /* of all its types */
    size_t record_count;
    uint32_t reachable_count; /* no record reaches a type with a higher number */
    jitsym_types *next_in_use, **link_to_this;
};

/* Rises when a type that a record may reach gets a member. */
extern uint64_t jsym_type_revision;
void jsym_types_note_new_member(const jitsym_type *owner);

/* A registered record starts or stops using the set, which may be NULL. */
void jsym_types_add_record(jitsym_types *types);
void jsym_types_drop_record(jitsym_types *types);

static inline void jsym_types_retain(jitsym_types *types)
{
    if (types)
        atomic_fetch_add(&types->references, 1);
}

static inline uint32_t jsym_type_count(const jitsym_types *types)
{
    return (uint32_t)JSYM_ITEM_COUNT(types->by_number, jitsym_type *);
}

static inline jitsym_type *jsym_type_by_number(const jitsym_types *types, uint32_t number)
{
    return number ? ((jitsym_type **)types->by_number.bytes)[number - 1] : NULL;
}

static inline jitsym_status jsym_check_name(const char *name)
{
    if (!name || !*name)
        return JITSYM_ERROR_NO_NAME;
    return strnlen(name, JITSYM_MAX_NAME_LENGTH + 1) > JITSYM_MAX_NAME_LENGTH
               ? JITSYM_ERROR_NAME_TOO_LONG
               : JITSYM_OK;
}

#endif
