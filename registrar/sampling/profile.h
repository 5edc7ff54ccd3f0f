/* A profile: counts by place in the code, with the names and lines of those places. It refers to
 * nothing else, so it outlasts the functions and needs no lock. */
#ifndef JSYM_PROFILE_H
#define JSYM_PROFILE_H

#include "registrar/support/buffer.h"

/* A function, generated or native. Strings are offsets in `strings`, where 0 is the empty one. */
struct jsym_routine {
    size_t name;
    size_t file;
    uint32_t line;
    bool is_unknown; /* it stands for all addresses that nothing claims */
};

#define JSYM_NO_ROUTINE UINT32_MAX

struct jsym_place {
    uintptr_t address;
    size_t file;
    uint32_t line;
    uint32_t routine; /* JSYM_NO_ROUTINE until native code has been named */
    uint32_t object;  /* for native code in a stack, an index plus 1 */
    bool calls_next;  /* the next place is that of a call which is inlined here */
};

/* A program or library, as it was when a sample met it. */
struct jsym_profiled_object {
    size_t path;
    uintptr_t bias;
    uint32_t fingerprint;
};

/* Stacks form a tree, in which a caller comes before its callees. */
struct jsym_stack_node {
    uint32_t caller; /* an index plus 1 */
    uint32_t place;
    uint64_t nanoseconds; /* with this frame innermost */
};

enum { JSYM_NANOSECONDS = 1000000000 }; /* in a second */

struct jsym_tally {
    uint32_t places[2]; /* caller and callee; for a sample, both are the same */
    uint64_t count;     /* calls, or nanoseconds */
};

enum jsym_tally_kind { JSYM_ARCS, JSYM_SAMPLES, JSYM_TALLY_KINDS };

/* Starts out zeroed. The buffers are arrays. */
struct jsym_profile {
    struct jsym_buffer strings;
    struct jsym_buffer routines;
    struct jsym_buffer places;
    struct jsym_buffer objects;
    struct jsym_buffer nodes;
    struct jsym_buffer tallies[JSYM_TALLY_KINDS];
    uint64_t dropped[JSYM_TALLY_KINDS];
    uint64_t calls_skipped;
    unsigned sample_rate;
};

static inline const char *jsym_profile_string(const struct jsym_profile *profile, size_t offset)
{
    return offset ? (const char *)profile->strings.bytes + offset : "";
}

static inline struct jsym_routine *jsym_profile_routine(const struct jsym_profile *profile,
                                                        size_t index)
{
    return (struct jsym_routine *)profile->routines.bytes + index;
}

static inline struct jsym_place *jsym_profile_place(const struct jsym_profile *profile,
                                                    size_t index)
{
    return (struct jsym_place *)profile->places.bytes + index;
}

static inline struct jsym_tally *jsym_profile_tally(const struct jsym_profile *profile,
                                                    enum jsym_tally_kind kind, size_t index)
{
    return (struct jsym_tally *)profile->tallies[kind].bytes + index;
}

static inline struct jsym_stack_node *jsym_profile_node(const struct jsym_profile *profile,
                                                        size_t index)
{
    return (struct jsym_stack_node *)profile->nodes.bytes + index;
}

static inline uint32_t jsym_node_count(const struct jsym_profile *profile)
{
    return (uint32_t)JSYM_ITEM_COUNT(profile->nodes, struct jsym_stack_node);
}

static inline uint32_t jsym_routine_count(const struct jsym_profile *profile)
{
    return (uint32_t)JSYM_ITEM_COUNT(profile->routines, struct jsym_routine);
}

static inline uint32_t jsym_place_count(const struct jsym_profile *profile)
{
    return (uint32_t)JSYM_ITEM_COUNT(profile->places, struct jsym_place);
}

static inline size_t jsym_tally_count(const struct jsym_profile *profile, enum jsym_tally_kind kind)
{
    return JSYM_ITEM_COUNT(profile->tallies[kind], struct jsym_tally);
}

/* The offset that the next string will have. */
size_t jsym_profile_next_string(struct jsym_profile *profile);

/* Makes the name printable. Returns the routine's index. */
uint32_t jsym_profile_add_routine(struct jsym_profile *profile, const char *name);

/* The same, for all the code of an object that has no name of its own: "[libc.so.6]". */
uint32_t jsym_profile_add_object_routine(struct jsym_profile *profile, const char *path);

/* Whether memory ran out while it was made. */
bool jsym_profile_has_failed(const struct jsym_profile *profile);

void jsym_profile_free(struct jsym_profile *profile);

/* Gives every place a routine, and leaves out the arcs with an end in unknown code. Call it without
 * the library's lock. */
void jsym_profile_name_native_code(struct jsym_profile *profile);

#endif
