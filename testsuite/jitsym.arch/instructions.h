/* The same few instructions for each architecture, as assembler text.
 *
 * KEPT is a callee-saved register, and SCRATCH and SPARE are not. GROW makes the CFA sp + 32. The
 * "link" is wherever a call leaves the return address. INSTRUCTION_SIZE takes the first byte of an
 * instruction, and the size of all that was assembled with it. */
#ifndef TEST_INSTRUCTIONS_H
#define TEST_INSTRUCTIONS_H

#include <jitsym.h>

enum { PIECE_GAP = 1024 };

#if defined(__x86_64__)

enum { SP_NUMBER = JITSYM_X86_64_RSP, LINK_NUMBER = JITSYM_X86_64_RETURN_ADDRESS };
enum { KEPT_NUMBER = 3, SCRATCH_NUMBER = 10, SPARE_NUMBER = 11 };
#define SP "%rsp"
#define KEPT "%rbx"
#define SCRATCH "%r10"
#define SECOND_ARGUMENT "%rsi"
#define MOVE(to, from) "mov " from ", " to
#define CLOBBER(reg) "mov $1, " reg
#define STORE(reg, base, offset) "mov " reg ", " #offset "(" base ")"
#define LOAD(reg, base, offset) "mov " #offset "(" base "), " reg
#define GROW "sub $24, %rsp"
#define SHRINK "add $24, %rsp"
#define SAVE_LINK "nop"
#define RELOAD_LINK "nop"
#define LINK_TO_SPARE "mov (%rsp), %r11"
#define CLOBBER_LINK "movq $1, (%rsp)"
#define SPARE_TO_LINK "mov %r11, (%rsp)"
#define CALL_FIRST_ARGUMENT "call *%rdi"
#define RETURN "ret"
#define PROLOGUE "push %rbp; mov %rsp, %rbp"
#define EPILOGUE "leave"
#define SKIP_EPILOGUE_IF_SECOND_ARGUMENT "test %rsi, %rsi; jnz .+4"
#define JUMP_TO_NEXT "jmp .+2"
#define JUMP_OVER_GAP ".byte 0xe9; .long 1024"
#define COUNT_DOWN "mov %rsi, %r10; 1: imul %r11, %r11; dec %r10; jnz 1b"
#define SIGN_LINK "nop"
#define AUTHENTICATE_LINK "nop"
#define ILLEGAL_INSTRUCTION "\x06"
#define INSTRUCTION_SIZE(first, all) (all)

#elif defined(__aarch64__)

enum { SP_NUMBER = JITSYM_AARCH64_SP, LINK_NUMBER = JITSYM_AARCH64_RETURN_ADDRESS };
enum { KEPT_NUMBER = 19, SCRATCH_NUMBER = 10, SPARE_NUMBER = 11 };
enum { KEPT_FLOAT_NUMBER = JITSYM_AARCH64_V0 + 8 };
#define SP "sp"
#define KEPT "x19"
#define SCRATCH "x10"
#define SECOND_ARGUMENT "x1"
#define MOVE(to, from) "mov " to ", " from
#define CLOBBER(reg) "mov " reg ", #1"
#define STORE(reg, base, offset) "str " reg ", [" base ", " #offset "]"
#define LOAD(reg, base, offset) "ldr " reg ", [" base ", " #offset "]"
#define GROW "sub sp, sp, #32"
#define SHRINK "add sp, sp, #32"
#define SAVE_LINK STORE("x30", SP, 24)
#define RELOAD_LINK LOAD("x30", SP, 24)
#define LINK_TO_SPARE MOVE("x11", "x30")
#define CLOBBER_LINK CLOBBER("x30")
#define SPARE_TO_LINK MOVE("x30", "x11")
#define CALL_FIRST_ARGUMENT "blr x0"
#define RETURN "ret"
#define PROLOGUE "stp x29, x30, [sp, #-16]!; mov x29, sp"
#define EPILOGUE "ldp x29, x30, [sp], #16"
#define SKIP_EPILOGUE_IF_SECOND_ARGUMENT "cbnz x1, .+12"
#define JUMP_TO_NEXT "b .+4"
#define JUMP_OVER_GAP "b .+1028"
#define COUNT_DOWN "mov x10, x1; 1: subs x10, x10, #1; b.ne 1b"
#define SIGN_LINK "hint 25"         /* paciasp */
#define AUTHENTICATE_LINK "hint 29" /* autiasp */
#define ILLEGAL_INSTRUCTION "\0\0\0\0"
#define INSTRUCTION_SIZE(first, all) 4
#define KEPT_FLOAT "d8"
#define FLOAT_CONSTRAINT "+w"
#define SAVE_FLOAT STORE("d8", SP, 8)
#define CLOBBER_FLOAT "fmov d8, #1.0"
#define RELOAD_FLOAT LOAD("d8", SP, 8)

#elif defined(__riscv)

enum { SP_NUMBER = JITSYM_RISCV64_SP, LINK_NUMBER = JITSYM_RISCV64_RETURN_ADDRESS };
enum { KEPT_NUMBER = 9, SCRATCH_NUMBER = 6, SPARE_NUMBER = 7 };
enum { KEPT_FLOAT_NUMBER = JITSYM_RISCV64_F0 + 8 };
#define UNCOMPRESSED(text) ".option push; .option norvc; " text "; .option pop"
#define SP "sp"
#define KEPT "s1"
#define SCRATCH "t1"
#define SECOND_ARGUMENT "a1"
#define MOVE(to, from) "mv " to ", " from
#define CLOBBER(reg) "li " reg ", 1"
#define STORE(reg, base, offset) "sd " reg ", " #offset "(" base ")"
#define LOAD(reg, base, offset) "ld " reg ", " #offset "(" base ")"
#define GROW "addi sp, sp, -32"
#define SHRINK "addi sp, sp, 32"
#define SAVE_LINK STORE("ra", SP, 24)
#define RELOAD_LINK LOAD("ra", SP, 24)
#define LINK_TO_SPARE MOVE("t2", "ra")
#define CLOBBER_LINK CLOBBER("ra")
#define SPARE_TO_LINK MOVE("ra", "t2")
#define CALL_FIRST_ARGUMENT "jalr a0"
#define RETURN UNCOMPRESSED("ret")
#define PROLOGUE UNCOMPRESSED("addi sp, sp, -16; sd ra, 8(sp); sd s0, 0(sp); addi s0, sp, 16")
#define EPILOGUE UNCOMPRESSED("ld ra, 8(sp); ld s0, 0(sp); addi sp, sp, 16")
#define SKIP_EPILOGUE_IF_SECOND_ARGUMENT ".4byte 0x00059a63" /* bnez a1, .+20 */
#define JUMP_TO_NEXT ".4byte 0x0040006f"                     /* j .+4 */
#define JUMP_OVER_GAP ".4byte 0x4040006f"                    /* j .+1028 */
#define COUNT_DOWN                                                                \
    UNCOMPRESSED("mv t1, a1; addi t1, t1, -1; .4byte 0xfe031ee3") /* bnez t1, .-4 \
                                                                   */
#define SIGN_LINK "nop"
#define AUTHENTICATE_LINK "nop"
#define ILLEGAL_INSTRUCTION "\0\0"
#define INSTRUCTION_SIZE(first, all) ((*(first)&3) == 3 ? 4 : 2)
#define KEPT_FLOAT "fs0"
#define FLOAT_CONSTRAINT "+f"
#define SAVE_FLOAT "fsd fs0, 8(sp)"
#define CLOBBER_FLOAT "fcvt.d.l fs0, s1"
#define RELOAD_FLOAT "fld fs0, 8(sp)"

#endif

#endif
