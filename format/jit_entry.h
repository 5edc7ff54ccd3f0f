/* An entry of the list that GDB's JIT interface defines. */
#ifndef JSYM_JIT_ENTRY_H
#define JSYM_JIT_ENTRY_H

#include <stdint.h>

struct jsym_entry {
    struct jsym_entry *next;
    struct jsym_entry *previous;
    const void *symfile;
    uint64_t size;
};

#endif
