/* Shadows: unused addresses at which perf is told that a function's unwind tables lie.
 *
 * perf takes a function's tables to follow its code, and gives it those addresses too. In packed
 * code that costs the neighbour its name. So a function is loaded at a shadow, where there is room,
 * and then again at its true address, which claims the code's size alone. perf 6.1
 * looks for tables behind the lowest mapping of a function's file, so a shadow must lie below its
 * function, and stay its own while it lives. Shadows take address space and no memory: usually
 * 32 MiB at a time, 1 GiB below the code. */
#ifndef JSYM_JITDUMP_SHADOW_H
#define JSYM_JITDUMP_SHADOW_H

#include <stddef.h>
#include <stdint.h>

/* Finds `size` bytes for the function at `code`, which must have none. The low 32 bits of
 * the distance from there to any byte of the function are a positive int32_t. Returns 0 if there is
 * no such place. */
uintptr_t jsym_take_shadow(uintptr_t code, size_t size);

/* The function need not have one. */
void jsym_release_shadow(uintptr_t code);

void jsym_release_all_shadows(void);

#endif
