/* Up to version 12, libgcc keeps its registrations on a list by falling address. For each frame it
 * takes a mutex, walks to the first one that starts at or below the pc, and searches that one's
 * sorted vector of FDEs. So registrations must be few, and their spans disjoint.
 *
 * A table cannot be replaced by registering another: libgcc reads the old object after it has
 * dropped the mutex, and nothing tells when that is over. Instead a table stays registered, and
 * we give its object a vector of our own, which libgcc reads only under the mutex. This relies on
 * the layout of versions that no longer change, and `has_known_list` checks it first. If that
 * fails, functions are registered singly. */
#include "registrar/unwind/tables.h"

#include "registrar/core/store.h"
#include "registrar/support/buffer.h"
#include "registrar/support/memory.h"
#include "registrar/symfile/dwarf_frame.h"

#include <stdatomic.h>

enum {
    /* A change copies one table, and a throw walks past all of them. */
    MAX_FDES = 4096,
    MIN_CAPACITY = 8,
    /* Another JIT's registration inside a table's span would hide the functions above it. So a
     * table reaches over a gap with room for a page only if there are many tables already. */
    PAGE = 4096,
    MANY_TABLES = 32,
    SORTED_FLAG = 1
};

struct jsym_fde_vector {
    const void *registered; /* what libgcc's `remove` looks for */
    _Atomic size_t count;
    const uint8_t *fdes[];
};

struct unwind_table {
    struct jsym_libgcc_object object;
    struct jsym_fde_vector *vector;
    struct jsym_fde_vector *libgccs_vector; /* it frees this one when the table goes */
    size_t capacity;
    /* A throw may still hold the object of the table that this one was split from. */
    struct unwind_table *origin;
    size_t references;
};

struct jsym_unwind_tables {
    struct jsym_libgcc libgcc;
    struct jsym_buffer list;          /* of struct unwind_table *, by rising address */
    struct unwind_table *target;      /* has room for the reserved entry, and may be empty */
    struct jsym_fde_vector *snapshot; /* what libgcc searches while a vector is edited */
    bool has_left_gaps;
    struct jsym_libgcc_object empty_object;
    _Alignas(8) uint8_t empty_section[JSYM_MAX_CIE_BYTES + sizeof(uint32_t)];
};

/* libgcc --------------------------------------------------------------------------------------- */

/* Returns once every search that began earlier is over, by passing through libgcc's mutex. */
static void await_searches(struct jsym_unwind_tables *tables)
{
    tables->libgcc.add(tables->empty_section, &tables->empty_object, NULL, NULL);
    tables->libgcc.remove(tables->empty_section);
}

/* A made-up function of one byte: a CIE with no augmentation, and an FDE with an absolute address.
 * No code is at addresses 1 and 2, and nothing can come between them on the list. */
struct probe {
    uint32_t cie_length, cie_id;
    uint8_t version, augmentation, code_alignment, data_alignment, rest[4];
    uint32_t fde_length, cie_pointer;
    uint64_t start, size, end_mark;
    struct jsym_libgcc_object object;
};

static void add_probe(const struct jsym_libgcc *libgcc, struct probe *probe, uintptr_t address)
{
    *probe = (struct probe){.cie_length = 12,
                            .version = 1,
                            .fde_length = 20,
                            .cie_pointer = offsetof(struct probe, cie_pointer),
                            .start = address,
                            .size = 1};
    libgcc->add(probe, &probe->object, NULL, NULL);
}

/* Registers two probes, and looks at what libgcc makes of them. */
static bool has_known_list(const struct jsym_libgcc *libgcc)
{
    struct probe low, high;

    add_probe(libgcc, &low, 1);
    add_probe(libgcc, &high, 2);
    jsym_libgcc_knows(libgcc, 1);
    jsym_libgcc_knows(libgcc, 2);
    const struct jsym_fde_vector *vector = high.object.vector;
    bool known = high.object.next == &low.object && high.object.lowest_pc == 2 &&
                 high.object.flags & SORTED_FLAG && vector->registered == &high &&
                 vector->count == 1 && vector->fdes[0] == (uint8_t *)&high.fde_length;
    libgcc->remove(&low);
    libgcc->remove(&high);
    return known;
}

/* A search sorts the new registrations onto the list, latest first, until one has its address. */
static void add_and_have_sorted(const struct jsym_libgcc *libgcc, struct unwind_table *table)
{
    struct probe probe;

    add_probe(libgcc, &probe, 1);
    libgcc->add_many(table->vector->fdes, &table->object, NULL, NULL);
    jsym_libgcc_knows(libgcc, 1);
    libgcc->remove(&probe);
    if (table->object.lowest_pc == UINTPTR_MAX) /* another thread's search took the probe early */
        jsym_libgcc_knows(libgcc, 0);
}

/* One table ------------------------------------------------------------------------------------ */

static struct jsym_fde_vector *allocate_vector(size_t capacity)
{
    return jsym_malloc(sizeof(struct jsym_fde_vector) + capacity * sizeof(uint8_t *));
}

static void copy_vector(struct jsym_fde_vector *to, const struct jsym_fde_vector *from)
{
    to->registered = from->registered;
    to->count = from->count;
    memcpy(to->fdes, from->fdes, from->count * sizeof *to->fdes);
}

static void show(struct jsym_unwind_tables *tables, struct unwind_table *table,
                 struct jsym_fde_vector *vector)
{
    table->object.vector = vector;
    await_searches(tables);
}

static const struct jsym_unwind_entry *entry_at(const struct unwind_table *table, size_t index)
{
    return jsym_entry_of_fde(table->vector->fdes[index]);
}

static uintptr_t end_of(const struct unwind_table *table)
{
    return entry_at(table, table->vector->count - 1)->end;
}

static size_t entries_below(const struct unwind_table *table, uintptr_t address)
{
    size_t low = 0;
    size_t high = table->vector->count;

    if (high && entry_at(table, high - 1)->start < address)
        return high;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (entry_at(table, middle)->start < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool resize(struct jsym_unwind_tables *tables, struct unwind_table *table, size_t capacity)
{
    struct jsym_fde_vector *vector = allocate_vector(capacity);

    if (!vector)
        return false;
    copy_vector(vector, table->vector);
    show(tables, table, vector);
    jsym_free(table->vector);
    table->vector = vector;
    table->capacity = capacity;
    return true;
}

/* Puts `fde` in at `index`, or if it is NULL takes out the one that is there. */
static void edit(struct jsym_unwind_tables *tables, struct unwind_table *table, size_t index,
                 const uint8_t *fde)
{
    struct jsym_fde_vector *vector = table->vector;
    const uint8_t **at = &vector->fdes[index];
    size_t after = vector->count - index - !fde;

    if (after) {
        copy_vector(tables->snapshot, vector);
        show(tables, table, tables->snapshot);
        memmove(fde ? at + 1 : at, fde ? at : at + 1, after * sizeof *at);
    }
    if (fde)
        *at = fde;
    vector->count = fde ? vector->count + 1 : vector->count - 1;
    if (after || !fde)
        show(tables, table, vector);
    if (!index && vector->count)
        table->object.lowest_pc = entry_at(table, 0)->start;
}

/* The list of tables --------------------------------------------------------------------------- */

static struct unwind_table **list_of(const struct jsym_unwind_tables *tables)
{
    return (struct unwind_table **)tables->list.bytes;
}

static size_t table_count(const struct jsym_unwind_tables *tables)
{
    return JSYM_ITEM_COUNT(tables->list, struct unwind_table *);
}

/* How many tables start at or below `address`. */
static size_t tables_up_to(const struct jsym_unwind_tables *tables, uintptr_t address)
{
    size_t low = 0;

    for (size_t high = table_count(tables); low < high;) {
        size_t middle = (low + high) / 2;
        if (list_of(tables)[middle]->object.lowest_pc <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The table is complete from the moment that libgcc knows of it. */
static bool register_table(struct jsym_unwind_tables *tables, struct unwind_table *table)
{
    const struct jsym_libgcc *libgcc = &tables->libgcc;

    add_and_have_sorted(libgcc, table);
    if (!(table->object.flags & SORTED_FLAG)) { /* libgcc ran out of memory */
        libgcc->remove(table->vector->fdes);
        return false;
    }
    table->libgccs_vector = table->object.vector;
    show(tables, table, table->vector);
    table->libgccs_vector->count = 0;
    table->libgccs_vector->registered = table->vector->registered;
    return true;
}

static struct unwind_table *create_table(struct jsym_unwind_tables *tables, size_t place,
                                         const uint8_t *const *fdes, size_t count)
{
    size_t capacity = count < MIN_CAPACITY ? MIN_CAPACITY : 2 * count;
    struct unwind_table *table = jsym_malloc(sizeof *table);
    struct jsym_fde_vector *vector = allocate_vector(capacity);

    tables->list.failed = false;
    if (table && vector && jsym_buffer_room(&tables->list, sizeof(struct unwind_table *))) {
        *table = (struct unwind_table){.vector = vector, .capacity = capacity, .references = 1};
        vector->registered = &table->capacity; /* any word of its own that is not zero */
        vector->count = count;
        memcpy(vector->fdes, fdes, count * sizeof *fdes);
        vector->fdes[count] = NULL;
        if (register_table(tables, table)) {
            struct unwind_table **at = list_of(tables) + place;
            memmove(at + 1, at, (table_count(tables) - place) * sizeof(struct unwind_table *));
            *at = table;
            tables->list.length += sizeof(struct unwind_table *);
            return table;
        }
    }
    jsym_free(table);
    jsym_free(vector);
    return NULL;
}

static void drop_table(struct jsym_unwind_tables *tables, struct unwind_table *table)
{
    struct unwind_table **at = list_of(tables);

    while (*at != table)
        at++;
    tables->list.length -= sizeof(struct unwind_table *);
    memmove(at, at + 1, tables->list.length - (size_t)((uint8_t *)at - tables->list.bytes));

    table->object.vector = table->libgccs_vector;
    tables->libgcc.remove(table->vector->registered);
    jsym_free(table->vector);
    while (table && !--table->references) {
        struct unwind_table *origin = table->origin;
        jsym_free(table);
        table = origin;
    }
}

/* The FDEs from `index` on are in both tables for a moment, and never in neither. */
static bool split(struct jsym_unwind_tables *tables, size_t place, size_t index)
{
    struct unwind_table *lower = list_of(tables)[place];
    struct unwind_table *upper =
        create_table(tables, place + 1, lower->vector->fdes + index, lower->vector->count - index);

    if (!upper)
        return false;
    upper->origin = lower;
    lower->references++;
    lower->vector->count = index;
    await_searches(tables);
    return true;
}

/* The cost of stretching `table` over a gap; UINTPTR_MAX if it should not be. */
static uintptr_t stretch(const struct jsym_unwind_tables *tables, const struct unwind_table *table,
                         uintptr_t start, uintptr_t end)
{
    jitsym_function between;
    uintptr_t gap = end - start;
    bool allowed = (gap < PAGE || table_count(tables) >= MANY_TABLES) &&
                   !(tables->has_left_gaps && gap && jsym_store_first(start, end, &between));
    return allowed && table->vector->count < MAX_FDES ? gap : UINTPTR_MAX;
}

static struct unwind_table *table_for(struct jsym_unwind_tables *tables,
                                      const struct jsym_unwind_entry *entry)
{
    for (;;) {
        size_t place = tables_up_to(tables, entry->start);
        struct unwind_table *below = place ? list_of(tables)[place - 1] : NULL;
        struct unwind_table *above = place < table_count(tables) ? list_of(tables)[place] : NULL;
        bool in_below = below && entry->start < end_of(below);

        if (in_below || (above && above->object.lowest_pc < entry->end)) {
            struct unwind_table *table = in_below ? below : above;
            if (table->vector->count < MAX_FDES)
                return table;
            if (!split(tables, place - in_below, MAX_FDES / 2))
                return NULL;
            continue;
        }
        uintptr_t up = below ? stretch(tables, below, end_of(below), entry->start) : UINTPTR_MAX;
        uintptr_t down =
            above ? stretch(tables, above, entry->end, above->object.lowest_pc) : UINTPTR_MAX;
        if (up != UINTPTR_MAX || down != UINTPTR_MAX)
            return up <= down ? below : above;

        /* The entry only tells libgcc where on its list the table belongs. */
        struct unwind_table *table = create_table(tables, place, &(const uint8_t *){entry->fde}, 1);
        if (table)
            edit(tables, table, 0, NULL);
        return table;
    }
}

/* Changes -------------------------------------------------------------------------------------- */

bool jsym_unwind_tables_reserve(struct jsym_unwind_tables *tables,
                                const struct jsym_unwind_entry *entry)
{
    jsym_unwind_tables_settle(tables);
    struct unwind_table *table = tables->target = table_for(tables, entry);
    return table &&
           (table->vector->count < table->capacity || resize(tables, table, 2 * table->capacity));
}

bool jsym_unwind_tables_leave_gap(struct jsym_unwind_tables *tables, uintptr_t start)
{
    jsym_unwind_tables_settle(tables);
    tables->has_left_gaps = true;

    size_t place = tables_up_to(tables, start);
    if (!place)
        return true;
    const struct unwind_table *table = list_of(tables)[place - 1];
    size_t index = entries_below(table, start);
    return !index || index == table->vector->count || split(tables, place - 1, index);
}

void jsym_unwind_tables_insert(struct jsym_unwind_tables *tables,
                               const struct jsym_unwind_entry *entry)
{
    edit(tables, tables->target, entries_below(tables->target, entry->start), entry->fde);
}

void jsym_unwind_tables_remove(struct jsym_unwind_tables *tables,
                               const struct jsym_unwind_entry *entry)
{
    struct unwind_table *table = list_of(tables)[tables_up_to(tables, entry->start) - 1];

    edit(tables, table, entries_below(table, entry->start), NULL);
    if (!table->vector->count && table != tables->target)
        drop_table(tables, table);
    else if (table->capacity > MIN_CAPACITY && table->vector->count < table->capacity / 4)
        resize(tables, table, table->capacity / 2);
}

void jsym_unwind_tables_settle(struct jsym_unwind_tables *tables)
{
    if (tables->target && !tables->target->vector->count)
        drop_table(tables, tables->target);
    tables->target = NULL;
}

bool jsym_unwind_tables_open(const struct jsym_libgcc *libgcc, struct jsym_unwind_tables **tables)
{
    *tables = NULL;
    if (!has_known_list(libgcc))
        return true;

    struct jsym_unwind_tables *made = jsym_malloc(sizeof *made);
    struct jsym_fde_vector *snapshot = allocate_vector(MAX_FDES);
    if (!made || !snapshot) {
        jsym_free(made);
        jsym_free(snapshot);
        return false;
    }
    *made = (struct jsym_unwind_tables){.libgcc = *libgcc, .snapshot = snapshot};
    jsym_put_u32(jsym_put_eh_cie(made->empty_section, NULL), 0);
    *tables = made;
    return true;
}

void jsym_unwind_tables_close(struct jsym_unwind_tables *tables)
{
    jsym_buffer_free(&tables->list);
    jsym_free(tables->snapshot);
    jsym_free(tables);
}
