/* The policy of which functions share a symfile. docs/architecture.md gives the reasoning. */
#ifndef JSYM_PARTITION_H
#define JSYM_PARTITION_H

#include "registrar/announce/announcer.h"

enum { JSYM_REMEMBERED_CUTS = 32 };

struct jsym_partition {
    const struct jsym_format *format;
    struct jsym_announcer announcer;

    struct jsym_partition_slot {
        uintptr_t end; /* of the symfile's span */
        struct jsym_symfile *symfile;
    } * slots; /* by rising address */
    size_t count;
    size_t capacity;

    size_t weight;      /* of all live functions */
    size_t weight_root; /* its square root */
    uint64_t clock;     /* counts the JIT's calls */
    /* Where a symfile was last added, and how much has come there since the last merge. */
    uintptr_t last_added_at;
    size_t unmerged_weight;
    /* The middles of the latest gaps that had to be cut open for a function. */
    uintptr_t cuts[JSYM_REMEMBERED_CUTS];
    uint64_t cut_at[JSYM_REMEMBERED_CUTS]; /* by the clock */
    unsigned cut_count;

    /* The incremental merge, if one is under way. */
    struct jsym_merge *merge;
    struct jsym_range merging;
    bool merge_is_invalid;
    bool merge_was_cancelled;
    bool merge_is_wanted; /* elsewhere, once this one ends */

    struct jsym_range range_move_target; /* empty except during jitsym_move_range */
    /* At the start of this call and of the last. One that has just detached may have left a
     * breakpoint in copied code. */
    bool has_debugger, had_debugger;

    bool never_merges; /* each function keeps a symfile of its own */

    /* Between reserving and placing, one of these is set. */
    struct jsym_reservation {
        struct jsym_symfile *host; /* the function is to be appended to it */
        struct jsym_symfile *own;  /* made for the function alone */
    } reserved;
};

/* Rearranges and allocates so that jsym_partition_place cannot fail, provided that the functions
 * which `function` overlaps are erased first. Returns false if memory has run out. */
bool jsym_partition_reserve(struct jsym_partition *partition, const jitsym_function *function);

void jsym_partition_place(struct jsym_partition *partition, const jitsym_function *function);

/* The function will not be placed after all. */
void jsym_partition_unreserve(struct jsym_partition *partition);

bool jsym_partition_holds(const struct jsym_partition *partition, const jitsym_function *function);

/* Needs no memory. `code_is_intact` is false if the JIT has written over the function. */
void jsym_partition_erase(struct jsym_partition *partition, const jitsym_function *function,
                          bool code_is_intact);

/* Tells the debugger of the changes so far, and leaves a reservation as it is. */
void jsym_partition_announce(struct jsym_partition *partition);

/* Ends the JIT's call: tidies as far as memory allows, and tells the debugger. */
void jsym_partition_settle(struct jsym_partition *partition);

/* Withdraws every symfile. */
void jsym_partition_clear(struct jsym_partition *partition);

#endif
