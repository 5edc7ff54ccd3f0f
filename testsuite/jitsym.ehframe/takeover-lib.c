/* Preloaded into a real JIT, it takes the tables that were meant for libgcc and gives them to
 * jitsym alone. The functions are named function_0, function_1 and so on. */
#include "format/eh_frame.h"

#include <dlfcn.h>
#include <jitsym/eh_frame.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void __register_frame(void *bytes);
void __deregister_frame(void *bytes);

static size_t entry_size(const uint8_t *entry)
{
    uint32_t length;

    memcpy(&length, entry, sizeof length);
    return length ? sizeof length + length : 0;
}

static void commit(jitsym_eh_frame *table, const struct jsym_fde *fde)
{
    static unsigned count;
    char name[32];

    snprintf(name, sizeof name, "function_%u", count++);
    jitsym_builder *b = jitsym_begin(name);
    jitsym_status status = jitsym_read_eh_frame(b, table, (void *)fde->start, fde->size);
    if (status || (status = jitsym_commit(b, (void *)fde->start, fde->size))) {
        fprintf(stderr, "%s: %s\n", name, jitsym_strerror(status));
        abort();
    }
}

void __register_frame(void *bytes)
{
    jitsym_eh_frame table = {.struct_size = sizeof table, .bytes = bytes};
    const uint8_t *start = bytes;

    while (entry_size(start + table.length))
        table.length += entry_size(start + table.length);
    struct jsym_eh_frame entries = {start, table.length, (uintptr_t)start};
    for (size_t at = 0; at < table.length; at += entry_size(start + at)) {
        struct jsym_fde fde = {0};
        /* No FDE covers address 0, but the attempt gives its range. */
        if (jsym_read_fde(&entries, at, 0, &fde) == JSYM_CFI_NO_FDE)
            commit(&table, &fde);
    }
}

/* A function is forgotten when its memory is used again. */
void __deregister_frame(void *bytes)
{
    (void)bytes;
}
