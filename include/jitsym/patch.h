/* Changing code that is registered, while a debugger may have breakpoints in it. docs/tracing.md is
 * the guide. The rules at the top of <jitsym.h> hold here too. */
#ifndef JITSYM_PATCH_H
#define JITSYM_PATCH_H

#include <jitsym.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Bracket a write to live code, or a debugger will later put back a byte that it saved:
 *
 *     if (jitsym_begin_patch(site, 5) == JITSYM_OK)
 *         write_jump(site, target);
 *     jitsym_end_patch();
 *
 * After JITSYM_OK the bytes hold no breakpoint, and jitsym_end_patch brings those back. An
 * instruction must still start wherever a source line does. The function's description stays as it
 * is. `code` is the address at which the bytes run, not a writable alias.
 *
 * JITSYM_ERROR_HAS_BREAKPOINT: one may be there that cannot be taken out now. Leave the patch for
 * later if you can. If you cannot, the code stays right only if the bytes under it keep their
 * value. Other errors are a bad range and, only under a debugger, JITSYM_ERROR_IN_CALLBACK.
 *
 * Follow each jitsym_begin_patch with jitsym_end_patch on the same thread, whatever the status. In
 * between, the library's lock may be held: do not call jitsym, not even to open a second bracket,
 * and do not wait for a thread that may. With no debugger, the pair takes no lock and makes no
 * system call.
 *
 * Only a debugger without jitsym's script causes JITSYM_ERROR_HAS_BREAKPOINT, in these cases:
 * - The breakpoint was set by address, or by `finish` or `next`.
 * - The bytes look like one: a trap instruction of your own, unless there are three or more in a
 *   row, or an operand byte of 0xCC that comes after a trap or data in the same source line.
 * - The bytes have breakpoints in two functions.
 * - GDB may be using the function's symbols: during `finish`, `next` or a call, for a watchpoint,
 *   or if the function has variables and the process has threads.
 * - The debugger has the function's whole object file (JITSYM_SHOW_OBJECT).
 *
 * Without the script, a breakpoint by address that two more trap instructions follow, as in
 * `mov ecx, 0xcccccccc`, is taken for padding and undoes the patch's first byte.
 *
 * If GDB stops inside the bracket, the breakpoint shows as moved or disabled; do not set a new one
 * on those bytes. Under the script, a stop after the write damages the patch if a `finish` or
 * `next` was going to return to those bytes. */
JITSYM_API jitsym_status jitsym_begin_patch(const void *code, size_t size);
JITSYM_API void jitsym_end_patch(void);

/* jitsym_move for every function in the `size` bytes at `from`, all of which you have copied to
 * `to`, as by memmove. Listeners get the events of one move for each function, and a debugger a few
 * for each symfile. So it gains once functions share symfiles, above 256 of them. During the call,
 * a debugger may find them at neither place.
 *
 * Remove dead functions before you copy over them, so that a debugger takes its breakpoints out of
 * them. Any that still have a byte in the new range are forgotten. A function that lies only partly
 * in the old range is JITSYM_ERROR_INVALID_ARGUMENT. An empty range, or one with no function, is no
 * error. If memory runs out or a listener refuses once the moves have begun, the functions
 * concerned are forgotten. So after a failure, each is at its old address, its new one or gone. */
JITSYM_API jitsym_status jitsym_move_range(const void *from, size_t size, const void *to);

#ifdef __cplusplus
}
#endif

#endif
