/* What the process can tell of its debugger. A stub that keeps breakpoints out of memory, such as
 * QEMU's, goes unseen. All of these need the library's lock. */
#ifndef JSYM_TRACER_H
#define JSYM_TRACER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The size of the trap instruction with which the `available` bytes begin, or 0. */
size_t jsym_trap_size(const uint8_t *code, size_t available);

/* Whether a debugger has its breakpoint on the JIT interface's hook. Makes no system call. */
bool jsym_is_debugged(void);

bool jsym_is_traced(void);
bool jsym_is_debugged_by_lldb(void);

#endif
