/* For code that is no whole function: a trace, a side exit, a block of an emulator. docs/tracing.md
 * is the guide. The rules at the top of <jitsym.h> and those of its builder hold here too. */
#ifndef JITSYM_TRACE_H
#define JITSYM_TRACE_H

#include <jitsym.h>

#ifdef __cplusplus
extern "C" {
#endif

/* From `offset` on, all unwind rules are those in force at `address`, the start of an instruction
 * in a registered function. Use it for code that the instruction there jumps to. The rules are
 * copied now, so that function may go later. The errors are JITSYM_ERROR_NOT_GENERATED_CODE, and
 * JITSYM_ERROR_NO_CALLER if it has no rules. */
JITSYM_API void jitsym_as_at(jitsym_builder *b, uint32_t offset, const void *address);

/* Says that the function has only some lines of its source. A breakpoint on a line that has no code
 * yet then waits, where GDB would move it to a later line of this function.
 *
 * With "gdb-reader" this needs the script, and LLDB ignores it. With "gdb", GDB shows the waiting
 * breakpoint at a dummy address, on the line before one of this function's. Never `jump` to that
 * line. If this gives a breakpoint several locations, the script stops deferring. */
JITSYM_API void jitsym_exact_lines(jitsym_builder *b);

#ifdef __cplusplus
}
#endif

#endif
