/* Unwind rules from .eh_frame data that the JIT already has.
 *
 *     jitsym_eh_frame table = {.struct_size = sizeof table, .bytes = bytes, .length = length};
 *     jitsym_status status = jitsym_read_eh_frame(b, &table, code, size);
 *
 * The rules at the top of <jitsym.h> hold here too. */
#ifndef JITSYM_EH_FRAME_H
#define JITSYM_EH_FRAME_H

#include <jitsym.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITSYM_MAX_EH_FRAME_LENGTH 268435456 /* bytes; JITSYM_ERROR_OUT_OF_RANGE */

/* CIEs and FDEs for this architecture. Zero the fields that you do not set. Later releases may add
 * fields at the end.
 *
 *     The table is from             Set
 *     Cranelift, CPython for GDB    nothing more
 *     Wasmtime                      `base` to the address that it was written for
 *     CPython for perf              `base` to `code` plus `size` rounded up to 8
 *     LuaJIT for GDB                `base` to `code`
 *     a C++ compiler, with -fPIC    `indirect_personality` to __gxx_personality_v0
 *
 * LuaJIT's table for a whole code area has a personality routine but no CFA. To get both, read that
 * table and then the trace's table for GDB. */
typedef struct jitsym_eh_frame {
    size_t struct_size; /* sizeof(jitsym_eh_frame) */

    /* They need no alignment and no terminator. Nothing outside them is read. */
    const void *bytes;
    size_t length;

    /* What relative pointers count from; NULL means `bytes`. With DW_EH_PE_pcrel, it is where the
     * table's writer took its first byte to lie. With DW_EH_PE_textrel, it is the text's start. */
    const void *base;

    /* The routine for a CIE that names one with DW_EH_PE_indirect, as position-independent code
     * does. Such a pointer leads out of the table, so it is never followed. */
    void (*indirect_personality)(void);

    /* The offset of the FDE that was last read, where the next search begins. So functions that
     * come in the table's order cost one pass in all, if each has its own FDE. Otherwise each call
     * may pass over the whole table. Zero it for other bytes. */
    size_t position;
} jitsym_eh_frame;

/* Gives the builder the rules for the `size` bytes at `code`, from offset 0 on. One FDE must cover
 * them all, and may cover more on either side. `code` is the address by which the table knows the
 * function: it is not read, and you may commit the function elsewhere. Where the FDE defines no
 * CFA, the function is outermost.
 *
 * If the CIE names a personality routine, that and the FDE's LSDA go to jitsym_personality. So keep
 * the LSDA until the function is forgotten. The table is not needed after the call. The call writes
 * to `*table`, so each thread needs its own, though they may share the bytes. It uses 7 KiB of
 * stack.
 *
 * These errors do not stick. They leave the builder as it was, so that you can give rules in
 * another way or commit without any:
 *
 *     JITSYM_ERROR_INVALID_ARGUMENT      no table or bytes, or a bad struct_size or position
 *     JITSYM_ERROR_OUT_OF_RANGE          the table is too long
 *     JITSYM_ERROR_ZERO_SIZE, JITSYM_ERROR_CODE_TOO_LARGE
 *     JITSYM_ERROR_BAD_DEBUG_DATA        the table is truncated or inconsistent
 *     JITSYM_ERROR_NO_FDE                no FDE covers the whole function
 *     JITSYM_ERROR_UNSUPPORTED_CFI       the table uses a feature that is listed below
 *     JITSYM_ERROR_INDIRECT_PERSONALITY  the function needs `indirect_personality`
 *
 * Any other error is the builder's own, and jitsym_commit returns it too. A builder that has failed
 * or records nothing reads nothing.
 *
 * These are unsupported:
 * - an expression, other than a CFA that jitsym_cfa_loaded can give (GCC writes them when it
 *   realigns the stack)
 * - a register or rule that the builder does not take, such as DW_CFA_val_offset
 * - a signal frame, a signed return address, or an unusual return column
 * - a nonzero DW_CFA_GNU_args_size with a personality routine (GCC writes it on x86-64 for
 *   arguments on the stack, unless it has -maccumulate-outgoing-args)
 * - an LSDA for a function that starts later than its FDE
 * - more than eight remembered states at once
 * - 64-bit lengths, unknown augmentations, and pointers that are LEB128, aligned, or relative to
 *   data or the function */
JITSYM_API jitsym_status jitsym_read_eh_frame(jitsym_builder *b, jitsym_eh_frame *table,
                                              const void *code, size_t size);

#ifdef __cplusplus
}
#endif

#endif
