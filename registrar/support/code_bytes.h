/* Reading a function's code, which may be execute-only or not mapped at all. */
#ifndef JSYM_CODE_BYTES_H
#define JSYM_CODE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads as the program does, but never faults. Returns how many bytes it got. */
size_t jsym_read_if_readable(void *into, const void *from, size_t size);

/* Reads as a debugger does, whatever the pages' protection. Returns how many bytes it got. */
size_t jsym_read_protected(void *into, uintptr_t address, size_t size);

/* Never faults. What cannot be read even so comes out as zeros. Returns whether the program could
 * read all of the code itself. */
bool jsym_copy_code(void *into, const void *code, size_t size);

#endif
