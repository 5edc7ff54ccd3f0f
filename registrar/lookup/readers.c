/* A reader counts itself in on the current one of two phases. Garbage is free once each phase has
 * been seen empty since it was retired. The writer looks only at the phase that new readers do not
 * join, and swaps the phases when that is empty, so a stream of readers cannot hold it up. */
#include "registrar/lookup/readers.h"

#include "format/arch.h"
#include "registrar/support/hash.h"

#include <stdbool.h>
#include <stddef.h>

enum { STRIPE_BITS = 3, STRIPES = 1 << STRIPE_BITS, GENERATION_SHIFT = 32 };

/* The low half of a word counts readers and the high half counts forks. Threads mostly get
 * different stripes, so they do not fight over one cache line. */
static struct {
    _Alignas(JSYM_CACHE_LINE) _Atomic uint64_t phases[2];
} stripes[STRIPES];

static _Alignas(JSYM_CACHE_LINE) atomic_uint current_phase;
static struct jsym_garbage *recent, *older;

struct jsym_reading jsym_begin_reading(void)
{
    /* The stack tells threads apart. Thread-local storage could call malloc. */
    uint64_t thread = (uintptr_t)__builtin_frame_address(0) >> 16;
    unsigned stripe = (unsigned)(jsym_hash_step(0, thread) >> (64 - STRIPE_BITS));
    _Atomic uint64_t *count =
        &stripes[stripe].phases[atomic_load_explicit(&current_phase, memory_order_relaxed)];

    return (struct jsym_reading){count, atomic_fetch_add(count, 1) >> GENERATION_SHIFT};
}

void jsym_end_reading(struct jsym_reading reading)
{
    uint64_t word = atomic_load_explicit(reading.count, memory_order_relaxed);

    /* If a signal handler forked in the middle of this reading, the child has forgotten it. */
    while (word >> GENERATION_SHIFT == reading.generation &&
           !atomic_compare_exchange_weak(reading.count, &word, word - 1))
        ;
}

void jsym_retire(struct jsym_garbage *garbage)
{
    garbage->next = recent;
    recent = garbage;
}

static bool is_empty(unsigned phase)
{
    for (unsigned i = 0; i < STRIPES; i++)
        if ((uint32_t)stripes[i].phases[phase])
            return false;
    return true;
}

void jsym_collect(void)
{
    while ((recent || older) && is_empty(!current_phase)) {
        for (struct jsym_garbage *next; older; older = next) {
            next = older->next;
            older->dispose(older);
        }
        older = recent;
        recent = NULL;
        atomic_store_explicit(&current_phase, !current_phase, memory_order_relaxed);
    }
}

void jsym_forget_readers(void)
{
    for (unsigned i = 0; i < STRIPES; i++)
        for (unsigned phase = 0; phase < 2; phase++)
            stripes[i].phases[phase] = (stripes[i].phases[phase] | UINT32_MAX) + 1;
}
