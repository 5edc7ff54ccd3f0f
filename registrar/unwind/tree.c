/* libgcc keeps its registrations in a B-tree by their starts. In 13.1 to 14.2, the start of one
 * that has gone can remain as a separator. A search for a later function that lies across it then
 * fails from there on, so that tail gets a registration of its own. */
#include "registrar/unwind/tree.h"

#include "registrar/support/memory.h"
#include "registrar/symfile/dwarf_frame.h"

struct jsym_tail {
    struct jsym_tail *next;
    struct jsym_libgcc_object object;
    uintptr_t start;
    uint8_t *fde;
    uint8_t cie[]; /* a copy of the entry's, with its FDE */
};

static void set_start(struct jsym_tail *tail, uintptr_t start, uintptr_t end)
{
    enum { FDE_RANGE = 16 };

    jsym_place_eh_fde(tail->fde, tail->cie, (uintptr_t)tail->cie, start);
    jsym_put_u64(tail->fde + FDE_RANGE, end - start);
}

static uintptr_t first_unknown(const struct jsym_libgcc *libgcc, uintptr_t known, uintptr_t unknown)
{
    while (unknown - known > 1) {
        uintptr_t middle = known + (unknown - known) / 2;
        *(jsym_libgcc_knows(libgcc, middle) ? &known : &unknown) = middle;
    }
    return unknown;
}

/* libgcc takes the key from the FDE as it is added and removed. In between, the FDE covers the
 * whole function, as its rules and its LSDA count from there. */
static struct jsym_tail *add_tail(const struct jsym_libgcc *libgcc,
                                  const struct jsym_unwind_entry *entry, uintptr_t start)
{
    uint32_t fde_length;

    memcpy(&fde_length, entry->fde, sizeof fde_length);
    size_t cie_size = (size_t)(entry->fde - entry->cie);
    size_t size = cie_size + fde_length + 2 * sizeof(uint32_t);
    struct jsym_tail *tail = jsym_malloc(sizeof *tail + size);
    if (!tail)
        return NULL;
    tail->next = NULL;
    tail->start = start;
    tail->fde = (uint8_t *)memcpy(tail->cie, entry->cie, size) + cie_size;
    set_start(tail, start, entry->end);
    libgcc->add(tail->fde, &tail->object, NULL, NULL);
    set_start(tail, entry->start, entry->end);
    return tail;
}

bool jsym_unwind_tree_add(const struct jsym_libgcc *libgcc, struct jsym_registration *registration,
                          const struct jsym_unwind_entry *entry)
{
    uintptr_t last = entry->end - 1;
    struct jsym_tail **link = &registration->tails;

    *link = NULL;
    libgcc->add(entry->fde, &registration->object, NULL, NULL);
    for (uintptr_t start = entry->start; start < last && !jsym_libgcc_knows(libgcc, last);) {
        start = first_unknown(libgcc, start, last);
        struct jsym_tail *tail = add_tail(libgcc, entry, start);
        if (!tail)
            return false;
        *link = tail;
        link = &tail->next;
    }
    return true;
}

void jsym_unwind_tree_remove(const struct jsym_libgcc *libgcc,
                             struct jsym_registration *registration,
                             const struct jsym_unwind_entry *entry)
{
    /* By rising start, since libgcc looks only at the first registration that holds the key. */
    libgcc->remove(entry->fde);
    for (struct jsym_tail *tail; (tail = registration->tails); jsym_free(tail)) {
        registration->tails = tail->next;
        set_start(tail, tail->start, entry->end);
        libgcc->remove(tail->fde);
    }
}
