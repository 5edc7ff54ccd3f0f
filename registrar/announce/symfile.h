/* A symfile: an image, with what the partition and the announcer each know about it. */
#ifndef JSYM_SYMFILE_H
#define JSYM_SYMFILE_H

#include "registrar/announce/descriptor.h"
#include "registrar/announce/text_sections.h"

struct jsym_symfile {
    struct jsym_range span; /* no other symfile of the output has code in it */

    struct jsym_usage {
        size_t count;  /* of live functions */
        size_t weight; /* theirs */
        size_t erased_weight;
        uint64_t touched_at; /* by the partition's clock; 0: not since it was written */
        bool touched_twice;
        bool has_breakpoint;
        uint64_t made_after_stop; /* by jsym_stops.count */
    } usage;

    struct jsym_listing {
        struct jsym_symfile *next;            /* in the queue, or among the retired */
        struct jsym_symfile *ahead, *behind;  /* in the order of the descriptor's list */
        struct jsym_symfile *predecessor;     /* until listed: a loaded one with all its code */
        struct jsym_announcer *overridden_by; /* set if it is deferred only for a kept one's sake */
        uint64_t deferred_in_epoch;           /* 0: the debugger was told */
        uint64_t kept_after_stop;             /* by jsym_stops.count */
        size_t traps_in_freed_code;           /* plus 1; 0: not counted */
        uint8_t entry_set;                    /* which set of entries is the current one */
        bool listed;
        bool queued;
        bool kept;            /* it has been retired, but the debugger may hold it */
        bool must_go;         /* even so */
        bool has_old_entries; /* the other set is on the list too */
        bool dropped_by_lldb;
        bool has_duplicate;
        bool needs_overrides;
    } listing;
    /* Two sets, so that a changed symfile can be registered again before it is unregistered. */
    struct jsym_entry entries[2][JSYM_MAX_VIEWS];
    struct jsym_entry duplicate; /* of the first view */
    Elf64_Ehdr empty_file;       /* for LLDB */

    struct jsym_image image;
};

/* For appending: see jsym_image_contents. */
struct jsym_room {
    bool is_wanted;
    const jitsym_function *expected;
};

/* Takes the functions by rising address. Returns NULL if memory has run out. */
struct jsym_symfile *jsym_symfile_create(const struct jsym_format *format,
                                         const jitsym_function *functions, size_t count,
                                         struct jsym_room room);

/* The same in steps: begin, add each chunk of functions, and allocate. The image then takes the
 * same chunks. Those that return false have run out of memory. A plan that has begun can be
 * abandoned at any step. */
struct jsym_symfile_plan {
    struct jsym_symfile *symfile;
    struct jsym_text_plan text;
    struct jsym_extent extent;
    unsigned flags; /* of any of the functions */
};

bool jsym_plan_begin(struct jsym_symfile_plan *plan, const struct jsym_format *format,
                     bool is_single);
void jsym_plan_add(struct jsym_symfile_plan *plan, const jitsym_function *functions, size_t count);
bool jsym_plan_allocate(struct jsym_symfile_plan *plan, struct jsym_room room);
void jsym_plan_abandon(struct jsym_symfile_plan *plan);

void jsym_symfile_destroy(struct jsym_symfile *symfile);

/* Most functions start in a symfile of their own that is soon merged away, so those are reused. */
struct jsym_spare_symfiles {
    size_t count;
    struct jsym_symfile *symfiles[16];
};

struct jsym_symfile *jsym_symfile_for_one(struct jsym_spare_symfiles *spares,
                                          const struct jsym_format *format,
                                          const jitsym_function *function);

/* Keeps the symfile as a spare, or destroys it. */
void jsym_symfile_release(struct jsym_spare_symfiles *spares, struct jsym_symfile *symfile);

void jsym_spare_symfiles_clear(struct jsym_spare_symfiles *spares);

/* What a function costs to copy and for a debugger to read, in ordinary functions. */
static inline size_t jsym_weight(const jitsym_function *function)
{
    return 1 + function->record_length / 128;
}

/* Whether it was made for several functions. */
static inline bool jsym_is_shared(const struct jsym_symfile *symfile)
{
    return !symfile->image.is_single;
}

#endif
