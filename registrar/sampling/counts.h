/* A table of counts by pair of addresses, which any thread or signal handler may add to.
 *
 * Entries are handed out in order and never move, and a hash index leads to them. A new entry is
 * filled in first and then published by one compare-and-swap in the index, so nobody ever waits.
 * There are two banks. A reset switches to the other, so it never clears memory that is in use.
 *
 * All calls but those under "Adding" need the library's lock. */
#ifndef JSYM_COUNTS_H
#define JSYM_COUNTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An entry's count is 0 until it is published. It is this if another thread published first. */
#define JSYM_COUNT_ABANDONED UINT64_MAX

struct jsym_count {
    _Atomic uintptr_t ends[2];
    _Atomic uint64_t count;
};

struct jsym_bank {
    _Atomic uint32_t *index; /* an entry's place plus 1, or 0 */
    struct jsym_count *entries;
    uint32_t index_mask;
    uint32_t capacity;
    uint32_t entry_limit; /* more than `capacity`, so that lost races cost no room */
    uint32_t most_ever_used;
    _Atomic uint32_t handed_out;
    _Atomic uint32_t published;
};

/* Starts out zeroed, and then drops all that is added. */
struct jsym_counts {
    struct jsym_bank *_Atomic bank;
    uint64_t reset_count;
    struct jsym_bank banks[2];
    _Atomic uint64_t dropped; /* away from `bank`, which every addition reads */
};

/* Returns false if memory has run out. */
bool jsym_counts_start(struct jsym_counts *counts, uint32_t capacity);

/* Gives the memory back. If other threads may be adding, its addresses stay valid. */
void jsym_counts_stop(struct jsym_counts *counts, bool has_other_threads);

/* Async-signal-safe. */
void jsym_counts_reset(struct jsym_counts *counts);

/* Entries from 0 up to this have been handed out. */
uint32_t jsym_counts_length(const struct jsym_counts *counts);

static inline const struct jsym_count *jsym_counts_entry(const struct jsym_counts *counts,
                                                         uint32_t place)
{
    return &counts->bank->entries[place];
}

/* 0 if the entry is unpublished or abandoned. Otherwise its ends may be read. */
static inline uint64_t jsym_count_of(const struct jsym_count *entry)
{
    uint64_t count = atomic_load_explicit(&entry->count, memory_order_acquire);
    return count == JSYM_COUNT_ABANDONED ? 0 : count;
}

/* Adding --------------------------------------------------------------------------------------- */

/* Finds or adds the pair, and counts nothing. Returns its place plus 1, or 0 if there is no room.
 */
uint32_t jsym_bank_number(struct jsym_bank *bank, uintptr_t from, uintptr_t to);

void jsym_counts_add_slowly(struct jsym_counts *counts, uintptr_t from, uintptr_t to,
                            uint64_t amount);

static inline uint32_t jsym_counts_hash(uintptr_t from, uintptr_t to)
{
    return (uint32_t)((from * UINT64_C(0x9e3779b97f4a7c15) + to * UINT64_C(0xd1b54a32d192ed03)) >>
                      38);
}

static inline bool jsym_count_is_for(const struct jsym_count *entry, uintptr_t from, uintptr_t to)
{
    return atomic_load_explicit(&entry->ends[0], memory_order_relaxed) == from &&
           atomic_load_explicit(&entry->ends[1], memory_order_relaxed) == to;
}

/* `amount` must not be 0. */
static inline void jsym_counts_add(struct jsym_counts *counts, uintptr_t from, uintptr_t to,
                                   uint64_t amount)
{
    struct jsym_bank *bank = atomic_load_explicit(&counts->bank, memory_order_acquire);
    uint32_t number =
        bank ? atomic_load_explicit(&bank->index[jsym_counts_hash(from, to) & bank->index_mask],
                                    memory_order_acquire)
             : 0;

    if (number && jsym_count_is_for(&bank->entries[number - 1], from, to))
        atomic_fetch_add_explicit(&bank->entries[number - 1].count, amount, memory_order_release);
    else
        jsym_counts_add_slowly(counts, from, to, amount);
}

#endif
