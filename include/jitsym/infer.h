/* Unwind rules from machine code. Link with -ljitsym-infer. For x86-64 and AArch64.
 *
 *     jitsym_builder *b = jitsym_begin("fib");
 *     jitsym_infer_unwind(b, code, size);
 *     jitsym_status status = jitsym_commit(b, code, size);
 *
 * The code must be finished, readable, and at the address where it will run. Nothing outside the
 * range is read, and time and memory are linear in its size. The rules at the top of <jitsym.h>
 * hold here too.
 *
 * The analysis handles shrink-wrapping, several epilogues, tail calls, stack probes, calls that
 * never return, jump tables, landing pads, subroutines inside the code, data between blocks, and
 * frames of variable size. A realigned or switched stack needs no frame pointer, if the old stack
 * pointer is in a general register or on the new stack. It may be stored there before the switch,
 * if no call and no store to the old stack comes between.
 *
 * It assumes that:
 * - The code is entered by a call of its first byte, unless you name its entries.
 * - Callees outside the code preserve the stack pointer and the callee-saved registers. One that
 *   pops its arguments causes a gap, if a later return reveals it.
 * - Those callees, and the code's own entries, return to the instruction after the call, if at all.
 * - Each instruction runs with one frame layout, unless direct jumps show otherwise.
 * - Stores through an index or an unknown pointer, and pushes at an unknown depth, do not overwrite
 *   saved registers or the saved stack pointer.
 * - In `mov eax, size; call f; sub rsp, rax` with a size of 4096 or more, f is a stack probe and
 *   preserves rax.
 * - If the function saves a register, code that no visible jump leads to uses it only while it is
 *   saved.
 * - A landing pad runs without the arguments that were pushed for its call, and passes its
 *   exception on, as in compiled code.
 * - If the function makes no call and has no frame at any jump, code that no visible jump leads to
 *   has the entry's frame.
 * - A subroutine inside the code is always called with the same frame, if it pops its return
 *   address and makes further calls, or leaves by its caller's epilogue. It adds no frame to
 *   backtraces.
 * - A subroutine changes no return address but its own. If it stores that off the stack, the word
 *   that it later loads and returns through is that address, unless it is seen to be overwritten.
 *   If it leaves by another register that it computes from the address, it does so by adding.
 *
 * If a subroutine inside the code may change its return address, as to skip inline data, the code
 * after its calls is a gap, up to where another path or a return shows the frame. The same holds if
 * it keeps that address where the analysis cannot follow, such as in an XMM register.
 *
 * A scratch register may keep the old stack pointer across a call, if the code later restores it
 * from there. For rax and x0, it must also load saved registers through it. Backtraces from inside
 * that callee then end at the call.
 *
 * Code that no visible jump leads to gets the frame of a call or jump, if that fits how it returns
 * or joins known code. Where such frames differ in their saved registers, the nearby saves and
 * restores decide, and a register that they leave open is lost.
 *
 * If such code follows a call that never returns, and does not return either, it usually becomes a
 * gap. In these cases it gets wrong rules instead:
 * - A landing pad gets the call's saved registers. It gets the call's pushed arguments too, if
 *   every call in the function pushes some.
 * - Under a frame pointer, a case of a jump table gets the call's stack depth, so what it saves
 *   through the stack pointer is misplaced.
 * - Code that is entered from outside, or by a jump that looks like a tail call, gets the call's
 *   frame. Name such entries with jitsym_infer_unwind_from.
 *
 * The rules can also be wrong where code pushes a return address as a constant and then jumps, and
 * in a handler that is both fallen into and dispatched to while the CFA is in a scratch register.
 */
#ifndef JITSYM_INFER_H
#define JITSYM_INFER_H

#include <jitsym/listener.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITSYM_MAX_INFERRED_SIZE 1073741824 /* bytes; JITSYM_ERROR_OUT_OF_RANGE */

/* Adds the function's unwind rules to a builder that has none yet (JITSYM_ERROR_HAS_RULES). Where
 * the code does not show the frame there is a *gap*: backtraces end in it, as with
 * jitsym_outermost. A gap is no error. You may give rules for it afterwards, starting with
 * jitsym_as_at_entry at its offset; they end where it does. A callee-saved register that the code
 * loses is jitsym_undefined. With jitsym off, the call does no work. */
JITSYM_API void jitsym_infer_unwind(jitsym_builder *b, const void *code, size_t size);

/* Later releases may add values. These are the usual causes:
 * - UNDECODABLE: AArch64's SVE, SME, memory tags, memory copies, and authenticated branches and
 *   loads. With Capstone 4, also anything newer than ARMv8.0, such as LSE atomics.
 * - STACK_POINTER_LOST: paths meet at different stack depths, or the code switches stacks and keeps
 *   the old pointer neither in a general register nor on the new stack. After a second switch, that
 *   must still be the pointer from before the first, because a rule can make only one load. It is
 *   not enough to keep the pointer in a context structure, or to keep only the amount, as in
 *   `sub rsp, rbx; call f; add rsp, rbx` (which oneDNN's `pow` kernel does).
 * - CONTRADICTION: a return or join at the wrong stack depth, or overlapping instructions. */
typedef enum jitsym_gap_reason {
    JITSYM_GAP_NOT_REACHED = 1,         /* data, or code that no known path leads to */
    JITSYM_GAP_UNDECODABLE = 2,         /* it follows bytes that the disassembler does not know */
    JITSYM_GAP_STACK_POINTER_LOST = 3,  /* no register is at a known distance from the CFA */
    JITSYM_GAP_RETURN_ADDRESS_LOST = 4, /* overwritten, signed, or put where no rule reaches */
    JITSYM_GAP_CONTRADICTION = 5        /* the code does not fit the frame that leads to it */
} jitsym_gap_reason;

/* A static English phrase; never NULL. Async-signal-safe. */
JITSYM_API const char *jitsym_gap_text(jitsym_gap_reason reason);

/* Later releases may add fields at the end. */
typedef struct jitsym_gap {
    uint32_t offset;
    uint32_t size;
    jitsym_gap_reason reason;
} jitsym_gap;

typedef void jitsym_gap_visitor(void *context, const jitsym_gap *gap);

/* jitsym_infer_unwind, which also tells `visit` of each gap, by rising offset. The visitor must not
 * use the builder. */
JITSYM_API void jitsym_infer_unwind_with_gaps(jitsym_builder *b, const void *code, size_t size,
                                              jitsym_gap_visitor *visit, void *context);

/* jitsym_infer_unwind_with_gaps, for code that has several entries or is entered by a jump, inside
 * a frame. First state the frame at each entry, with ordinary rules at its offset:
 *
 *     jitsym_cfa(b, 0, JITSYM_X86_64_RSP, 48);
 *     jitsym_saved(b, 0, JITSYM_X86_64_RBX, -16);
 *     jitsym_infer_unwind_from(b, code, size, (uint32_t[]){0}, 1, NULL, NULL);
 *
 * An entry's frame is given by the rules in force there, so it inherits those of the entry before
 * it, and with no rules at all it is that of a call. Offset 0 is an entry only if it is listed. The
 * inferred rules supersede the stated ones, and cover only the CFA, the return address and the
 * callee-saved registers. `entries` is not kept, and `visit` may be NULL. These errors stick:
 *
 *     JITSYM_ERROR_INVALID_ARGUMENT  no entries, or offsets that do not rise or are misaligned
 *     JITSYM_ERROR_OFFSET_PAST_END   an entry at or after `size`
 *     JITSYM_ERROR_HAS_RULES         a rule at an offset that is no entry
 *
 * jitsym_as_at can state a frame too. Entries whose frames contradict each other cause a gap. So
 * does an epilogue that pops the frame pointer without `leave`, if the stated CFA is based on the
 * frame pointer, because the stack's depth is then unknown. Base it on the stack pointer instead.
 */
JITSYM_API void jitsym_infer_unwind_from(jitsym_builder *b, const void *code, size_t size,
                                         const uint32_t *entries, size_t count,
                                         jitsym_gap_visitor *visit, void *context);

/* Later releases may add fields at the end. */
typedef struct jitsym_unwind_check {
    size_t struct_size;       /* set it to sizeof(jitsym_unwind_check) */
    uint32_t unchecked_bytes; /* in gaps, under jitsym_outermost, or with the CFA in memory */
    /* The rest is zero unless there is a disagreement. */
    uint32_t offset;          /* of the first instruction at whose start a rule is wrong */
    jitsym_rule_row given;    /* the wrong rule, with the offset that it was given at */
    jitsym_rule_row inferred; /* a right one */
    char instruction[96];     /* the one at `offset` */
    char message[256];        /* all of this, as one line of English */
} jitsym_unwind_check;

/* Compares the rules that the builder has been given with the code, for the CFA, the return address
 * and the callee-saved registers. Any rule that recovers the right value agrees. Returns
 * JITSYM_ERROR_RULES_DISAGREE or JITSYM_OK, and fills in `result` unless it is NULL. The builder's
 * description does not change, and no error sticks. Gaps, lost registers and code whose CFA is in
 * memory are not checked, and with jitsym off, nothing is. */
JITSYM_API jitsym_status jitsym_check_unwind(jitsym_builder *b, const void *code, size_t size,
                                             jitsym_unwind_check *result);

/* jitsym_check_unwind, with `entries` as for jitsym_infer_unwind_from. Rules may be at any offset.
 * Those in force at an entry are taken as true, unless a path from an earlier entry contradicts
 * them. An error in `entries` is returned, and does not stick. */
JITSYM_API jitsym_status jitsym_check_unwind_from(jitsym_builder *b, const void *code, size_t size,
                                                  const uint32_t *entries, size_t count,
                                                  jitsym_unwind_check *result);

#ifdef __cplusplus
}
#endif

#endif
