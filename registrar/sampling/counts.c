#include "registrar/sampling/counts.h"

#include <sys/mman.h>

/* Each thread that races for one new pair may waste an entry. */
enum { SPARE_ENTRIES = 1024 };

bool jsym_counts_start(struct jsym_counts *counts, uint32_t capacity)
{
    uint32_t entry_limit = 2 * capacity + SPARE_ENTRIES;
    size_t slots = 1;

    while (slots <= entry_limit)
        slots *= 2;
    size_t index_size = slots * sizeof(uint32_t);
    size_t bank_size = index_size + entry_limit * sizeof(struct jsym_count);
    char *memory = mmap(NULL, 2 * bank_size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    for (unsigned i = 0; i < 2; i++, memory += bank_size)
        counts->banks[i] = (struct jsym_bank){.index = (void *)memory,
                                              .entries = (void *)(memory + index_size),
                                              .index_mask = (uint32_t)slots - 1,
                                              .capacity = capacity,
                                              .entry_limit = entry_limit};
    counts->bank = &counts->banks[0];
    return true;
}

void jsym_counts_stop(struct jsym_counts *counts, bool has_other_threads)
{
    char *memory = (char *)counts->banks[0].index;

    if (!atomic_exchange(&counts->bank, NULL))
        return;
    size_t size = 2 * (size_t)((char *)counts->banks[1].index - memory);
    if (has_other_threads)
        madvise(memory, size, MADV_DONTNEED);
    else
        munmap(memory, size);
}

static uint32_t length_of(const struct jsym_bank *bank)
{
    uint32_t handed_out = bank->handed_out;
    return handed_out < bank->entry_limit ? handed_out : bank->entry_limit;
}

uint32_t jsym_counts_length(const struct jsym_counts *counts)
{
    return counts->bank ? length_of(counts->bank) : 0;
}

/* Clears all that was ever used, since a thread that slept through the last clearing may have
 * written anywhere in that. */
static void clear(struct jsym_bank *bank)
{
    uint32_t length = length_of(bank);

    if (length > bank->most_ever_used)
        bank->most_ever_used = length;
    if (!bank->most_ever_used)
        return;
    /* Looking first leaves the untouched pages without memory. */
    for (size_t i = 0; i <= bank->index_mask; i++)
        if (atomic_load_explicit(&bank->index[i], memory_order_relaxed))
            atomic_store_explicit(&bank->index[i], 0, memory_order_relaxed);
    for (uint32_t i = 0; i < bank->most_ever_used; i++)
        atomic_store_explicit(&bank->entries[i].count, 0, memory_order_relaxed);
    bank->handed_out = 0;
    bank->published = 0;
}

void jsym_counts_reset(struct jsym_counts *counts)
{
    if (counts->bank) {
        struct jsym_bank *idle = &counts->banks[counts->bank == &counts->banks[0]];
        clear(idle);
        counts->bank = idle;
    }
    counts->dropped = 0;
    counts->reset_count++;
}

/* Returns the entry's number, or 0 if the bank is full. */
static uint32_t prepare_entry(struct jsym_bank *bank, uintptr_t from, uintptr_t to)
{
    if (bank->published >= bank->capacity || bank->handed_out >= bank->entry_limit)
        return 0;
    uint32_t place = bank->handed_out++;
    if (place >= bank->entry_limit)
        return 0;
    atomic_store_explicit(&bank->entries[place].ends[0], from, memory_order_relaxed);
    atomic_store_explicit(&bank->entries[place].ends[1], to, memory_order_relaxed);
    return place + 1;
}

/* Returns NULL if the pair is new and there is no room for it. */
static struct jsym_count *find_or_publish(struct jsym_bank *bank, uintptr_t from, uintptr_t to)
{
    uint32_t home = jsym_counts_hash(from, to);
    uint32_t prepared = 0;

    for (uint32_t step = 0; step <= bank->index_mask; step++) {
        _Atomic uint32_t *slot = &bank->index[(home + step) & bank->index_mask];
        uint32_t number = *slot;
        if (!number && !prepared)
            prepared = prepare_entry(bank, from, to);
        if (!number && prepared && atomic_compare_exchange_strong(slot, &number, prepared)) {
            bank->published++;
            return &bank->entries[prepared - 1];
        }
        /* The last of the room may just have gone to this very pair. */
        if (!number)
            number = *slot;
        if (!number)
            return NULL;
        if (jsym_count_is_for(&bank->entries[number - 1], from, to)) {
            if (prepared)
                bank->entries[prepared - 1].count = JSYM_COUNT_ABANDONED;
            return &bank->entries[number - 1];
        }
    }
    return NULL;
}

uint32_t jsym_bank_number(struct jsym_bank *bank, uintptr_t from, uintptr_t to)
{
    const struct jsym_count *entry = find_or_publish(bank, from, to);
    return entry ? (uint32_t)(entry - bank->entries) + 1 : 0;
}

void jsym_counts_add_slowly(struct jsym_counts *counts, uintptr_t from, uintptr_t to,
                            uint64_t amount)
{
    struct jsym_bank *bank = counts->bank;
    struct jsym_count *entry = bank ? find_or_publish(bank, from, to) : NULL;

    atomic_fetch_add_explicit(entry ? &entry->count : &counts->dropped, amount,
                              memory_order_release);
}
