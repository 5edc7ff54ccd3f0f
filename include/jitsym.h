/* jitsym: describe JIT-compiled code once, for debuggers and profilers.
 *
 *     jitsym_builder *b = jitsym_begin("fib");
 *     jitsym_line(b, 0, "fib.js", 1, 0);
 *     jitsym_cfa(b, 1, JITSYM_X86_64_RSP, 16);         after `push rbx`
 *     jitsym_saved(b, 1, JITSYM_X86_64_RBX, -16);
 *     ...
 *     jitsym_status status = jitsym_commit(b, code, size);
 *
 * These hold for every call unless its comment says otherwise.
 *
 * Setup      There is none. The first call reads the JITSYM variable: see jitsym_configure.
 * Ownership  Strings are copied. Your code stays yours.
 * Threads    Any thread may make any call at any time, but a builder belongs to one thread at a
 *            time. No call is a cancellation point. A forked child keeps every function.
 * Signals    No call is async-signal-safe.
 * Errors     A call that fails changes nothing. The library never aborts, and prints only to say,
 *            once, that an output is unknown, has failed or has met a limit, and what "stats" asks
 *            for. <jitsym/embed.h> can send those messages elsewhere.
 */
#ifndef JITSYM_H
#define JITSYM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITSYM_VERSION_MAJOR 0
#define JITSYM_VERSION_MINOR 2
#define JITSYM_VERSION_PATCH 0

/* A runtime that compiles the amalgamation may keep the calls private. Define this as nothing and
 * compile with -fvisibility=hidden, or define it as `static __attribute__((unused))` and include
 * jitsym.c first in a small file that holds only your glue: its static names have no prefix. */
#ifndef JITSYM_API
#define JITSYM_API __attribute__((visibility("default")))
#endif

/* The version of the library that is running, as static text: "MAJOR.MINOR.PATCH". It may be later
 * than the macros above. Async-signal-safe. */
JITSYM_API const char *jitsym_version(void);

/* Limits. Input past one is refused with the status named beside it. Other headers have more.
 * Columns and distances may have any value of their type. */
#define JITSYM_MAX_NAME_LENGTH 65536    /* bytes; JITSYM_ERROR_NAME_TOO_LONG */
#define JITSYM_MAX_FILE_LENGTH 4096     /* bytes; JITSYM_ERROR_FILE_TOO_LONG */
#define JITSYM_MAX_FILES 4096           /* in one function; JITSYM_ERROR_TOO_MANY_FILES */
#define JITSYM_MAX_ROWS 4194304         /* lines, and rules, in one; JITSYM_ERROR_TOO_MANY_ROWS */
#define JITSYM_MAX_LINE 2147483647      /* JITSYM_ERROR_LINE_TOO_LARGE */
#define JITSYM_MAX_CODE_SIZE 4294967295 /* bytes; JITSYM_ERROR_CODE_TOO_LARGE */
#define JITSYM_MAX_CFA_ADDEND 65535     /* JITSYM_ERROR_OUT_OF_RANGE */
#define JITSYM_MAX_OUTPUTS_LENGTH 65536 /* bytes in the list; JITSYM_ERROR_OUT_OF_RANGE */

/* Bytes in all the names, each with its NUL, of a function's variables and inlined calls, of a set
 * of types, or of an object's functions; JITSYM_ERROR_TOO_MUCH_TEXT. */
#define JITSYM_MAX_TOTAL_NAMES 134217728

/* Later releases may add values. */
typedef enum jitsym_status {
    JITSYM_OK = 0,
    JITSYM_ERROR_NO_MEMORY = 1,
    JITSYM_ERROR_NO_NAME = 2,
    JITSYM_ERROR_NAME_TOO_LONG = 3,
    JITSYM_ERROR_NO_FILE = 4,
    JITSYM_ERROR_FILE_TOO_LONG = 5,
    JITSYM_ERROR_TOO_MANY_FILES = 6,
    JITSYM_ERROR_TOO_MANY_ROWS = 7,
    JITSYM_ERROR_LINE_TOO_LARGE = 8,
    JITSYM_ERROR_NULL_ADDRESS = 9,
    JITSYM_ERROR_ZERO_SIZE = 10,
    JITSYM_ERROR_CODE_TOO_LARGE = 11,
    JITSYM_ERROR_RANGE_WRAPS = 12,
    JITSYM_ERROR_OFFSET_PAST_END = 13,
    JITSYM_ERROR_UNKNOWN_REGISTER = 14,
    JITSYM_ERROR_UNKNOWN_ADDRESS = 15,
    JITSYM_ERROR_UNKNOWN_OUTPUT = 16,
    JITSYM_ERROR_OUTPUT_FAILED = 17,
    JITSYM_ERROR_INVALID_ARGUMENT = 18,
    JITSYM_ERROR_UNKNOWN_LISTENER = 19,
    JITSYM_ERROR_IN_CALLBACK = 20,
    JITSYM_ERROR_OUT_OF_RANGE = 21,
    JITSYM_ERROR_TABLE_EXISTS = 22,
    JITSYM_ERROR_SIGPROF_IN_USE = 23,
    JITSYM_ERROR_LOOKUP_IS_OFF = 24,
    JITSYM_ERROR_NOT_GENERATED_CODE = 25,
    JITSYM_ERROR_NO_CALLER = 26,
    JITSYM_ERROR_BAD_FRAME = 27,
    JITSYM_ERROR_HAS_RULES = 28,
    JITSYM_ERROR_RULES_DISAGREE = 29,
    JITSYM_ERROR_MEMBERS_OVERLAP = 30,
    JITSYM_ERROR_UNKNOWN_GROUP = 31,
    JITSYM_ERROR_NOT_AN_OBJECT = 32,
    JITSYM_ERROR_FOREIGN_OBJECT = 33,
    JITSYM_ERROR_TRUNCATED_OBJECT = 34,
    JITSYM_ERROR_BAD_OBJECT = 35,
    JITSYM_ERROR_BAD_DEBUG_DATA = 36,
    JITSYM_ERROR_NO_LIBDWARF = 37,
    JITSYM_ERROR_NO_STACK_MAP = 38,
    JITSYM_ERROR_STACK_MAP_VERSION = 39,
    JITSYM_ERROR_BAD_STACK_MAP = 40,
    JITSYM_ERROR_BAD_TYPE = 41,
    JITSYM_ERROR_NESTED_TOO_DEEPLY = 42,
    JITSYM_ERROR_TOO_MANY_PIECES = 43,
    JITSYM_ERROR_PIECES_OVERLAP = 44,
    JITSYM_ERROR_TOO_MUCH_TEXT = 45,
    JITSYM_ERROR_OBJECT_TOO_LARGE = 46,
    JITSYM_ERROR_ALLOCATOR_IN_USE = 47,
    JITSYM_ERROR_NO_FDE = 48,
    JITSYM_ERROR_UNSUPPORTED_CFI = 49,
    JITSYM_ERROR_INDIRECT_PERSONALITY = 50,
    JITSYM_ERROR_HAS_BREAKPOINT = 51,
    JITSYM_ERROR_BAD_EXPRESSION = 52,
    JITSYM_ERROR_NO_UNWIND_RULES = 53,
    JITSYM_ERROR_TOO_MANY_FRAMES = 54
} jitsym_status;

/* A static English phrase for `status`; never NULL. Async-signal-safe. */
JITSYM_API const char *jitsym_strerror(jitsym_status status);

/* Functions ------------------------------------------------------------------------------------ */

/* Registers `size` bytes at `code` under `name`, with no lines and no unwind rules, so debuggers
 * guess its callers. In all else it is jitsym_begin followed by jitsym_commit. */
JITSYM_API jitsym_status jitsym_add(const char *name, const void *code, size_t size);

/* Forgets the function that starts at `code`. Call it before the memory is reused or unmapped: a
 * debugger takes its breakpoints out during the call. It never fails for lack of memory. */
JITSYM_API jitsym_status jitsym_remove(const void *code);

/* Forgets every function with a byte in the range, as jitsym_remove does. A range with no
 * function in it is no error, and (NULL, SIZE_MAX) forgets them all. */
JITSYM_API jitsym_status jitsym_remove_range(const void *start, size_t size);

/* The function that started at `from` now starts at `to`. Call it after you have copied the code,
 * before the copy runs and before the old memory is reused. The two places may overlap. Other
 * functions under the new place are forgotten. If the copy picked up a debugger's breakpoint
 * instruction, the call puts the original back. */
JITSYM_API jitsym_status jitsym_move(const void *from, const void *to);

/* Chooses the outputs: a list such as "gdb-reader", separated by commas, in any letter case, with
 * any white space. NULL or an empty list means the default. docs/outputs.md lists the words.
 *
 * An output that is turned on learns of the functions that are already registered. If the JITSYM
 * environment variable holds a list, that list wins and this call only checks its argument. A
 * variable that is longer than JITSYM_MAX_OUTPUTS_LENGTH is ignored, with a message.
 *
 * To turn on "unwind", "vtune" or "oprofile" this calls dlopen, which can deadlock with a
 * dl_iterate_phdr callback. So make the call before any such callback uses jitsym. If JITSYM names
 * them, their libraries load at startup instead. Once "unwind" has loaded libgcc_s.so.1, a plugin
 * that comes with its own copy gets that one.
 *
 * With "off", as long as there is no listener and no function left, nothing is recorded: calls
 * check their name and range, and otherwise return JITSYM_OK at once. If you then turn an output
 * on, removing a function from that period gives JITSYM_ERROR_UNKNOWN_ADDRESS. */
JITSYM_API jitsym_status jitsym_configure(const char *outputs);

/* The builder ---------------------------------------------------------------------------------- *
 *
 * Call it while you emit code. Offsets count from the function's first byte, and a line or rule
 * holds from its offset on. Calls may come in any order; of two that set the same thing at one
 * offset, the later wins. An offset equal to the function's size is allowed and has no effect.
 *
 * The first error sticks and jitsym_commit returns it, so check only there. */

typedef struct jitsym_builder jitsym_builder;

/* Starts a description, which jitsym_commit or jitsym_discard must end. Names need not be unique.
 * Returns NULL when memory has run out; every builder call accepts that NULL. */
JITSYM_API jitsym_builder *jitsym_begin(const char *name);

/* Where the function's definition begins. This is also the line of any code before the first
 * jitsym_line row. */
JITSYM_API void jitsym_declared_at(jitsym_builder *b, const char *file, uint32_t line);

/* The code from `offset` on comes from this place. Lines and columns count from 1. Column 0 means
 * "unknown". Line 0 means "no source here", and `file` is then ignored. A relative path counts
 * from the working directory at the first commit that names it, for as long as any function uses
 * that path. So if you load "main.js" from two directories, give absolute paths. */
JITSYM_API void jitsym_line(jitsym_builder *b, uint32_t offset, const char *file, uint32_t line,
                            uint32_t column);

/* Unwind rules. The CFA is the value that the stack pointer had just before the call into this
 * function. A rule's offset is the end of the instruction that made it true. Before the first rule
 * the state is that of a function just called: on x86-64, CFA = rsp + 8 and the return address is
 * at CFA - 8; on AArch64 and RISC-V, CFA = sp and the return address is in x30 or ra. Every other
 * register holds its caller's value. Rules follow addresses, not jumps: code after an early
 * epilogue must state its frame again. docs/unwind-rules.md has examples. */

/* CFA = `reg` + `distance`. */
JITSYM_API void jitsym_cfa(jitsym_builder *b, uint32_t offset, unsigned reg, int32_t distance);

/* The caller's value of `reg` is in memory at CFA + `from_cfa`. */
JITSYM_API void jitsym_saved(jitsym_builder *b, uint32_t offset, unsigned reg, int32_t from_cfa);

/* The rule for `reg` is again the one that held at the function's entry. */
JITSYM_API void jitsym_restored(jitsym_builder *b, uint32_t offset, unsigned reg);

/* The caller's value of `reg` is in the register `holder`. Both are general registers other than
 * the stack pointer, but `reg` may also be the return address. Across a call, `holder` must be
 * callee-saved. */
JITSYM_API void jitsym_held_in(jitsym_builder *b, uint32_t offset, unsigned reg, unsigned holder);

/* The caller's value of `reg` is lost. */
JITSYM_API void jitsym_undefined(jitsym_builder *b, uint32_t offset, unsigned reg);

/* CFA = the 8-byte word at `reg` + `distance`, plus `addend`: for code that has switched stacks and
 * keeps the old stack pointer in memory. A later jitsym_cfa replaces it. */
JITSYM_API void jitsym_cfa_loaded(jitsym_builder *b, uint32_t offset, unsigned reg,
                                  int32_t distance, uint32_t addend);

/* Backtraces end here: the code is at the base of a fiber, or cannot be unwound. This is
 * jitsym_undefined of the return address, so any later rule for the return address ends it.
 * A reader cannot mark a frame as outermost, so with "gdb-reader" GDB adds a frame at address 0. */
JITSYM_API void jitsym_outermost(jitsym_builder *b, uint32_t offset);

/* The CFA and all registers have the rules that they had at the function's entry. */
JITSYM_API void jitsym_as_at_entry(jitsym_builder *b, uint32_t offset);

/* All the rules for a standard frame-pointer prologue or epilogue that begins at `start`:
 *
 *              prologue                      epilogue
 *     x86-64   push rbp                      leave, or pop rbp
 *              mov rbp, rsp
 *     AArch64  stp x29, x30, [sp, #-16]!     ldp x29, x30, [sp], #16
 *              mov x29, sp
 *     RISC-V   addi sp, sp, -16              ld ra, 8(sp)
 *              sd ra, 8(sp)                  ld s0, 0(sp)
 *              sd s0, 0(sp)                  addi sp, sp, 16
 *              addi s0, sp, 16               (none of them compressed)
 *
 * `end` is the end of the return or jump that follows the epilogue. From there on, the frame is in
 * force again. An `end` that leaves no room for one is JITSYM_ERROR_INVALID_ARGUMENT. The rules of
 * other registers do not change. */
JITSYM_API void jitsym_frame_prologue(jitsym_builder *b, uint32_t start);
JITSYM_API void jitsym_frame_epilogue(jitsym_builder *b, uint32_t start, uint32_t end);

/* Lets the function catch exceptions and run cleanups. Unwinders call `routine` for its frames, as
 * the Itanium C++ ABI says of a personality routine; for C++ it is __gxx_personality_v0. `lsda` is
 * what _Unwind_GetLanguageSpecificData then returns, and may be NULL. It is not copied: keep it
 * until the function is forgotten. A NULL `routine` means none.
 *
 * It takes effect only while the "unwind" output is on, for a function that has unwind rules.
 * An LSDA counts from one start, so jitsym_commit_pieces refuses several pieces with
 * JITSYM_ERROR_INVALID_ARGUMENT: commit each as a function. */
JITSYM_API void jitsym_personality(jitsym_builder *b, void (*routine)(void), const void *lsda);

/* Registers the function and ends the builder, whatever the status. Call it when the code is in
 * place at the address where it will run, and before it first runs. Functions that it overlaps are
 * forgotten. */
JITSYM_API jitsym_status jitsym_commit(jitsym_builder *b, const void *code, size_t size);

/* Ends the builder and registers nothing. */
JITSYM_API void jitsym_discard(jitsym_builder *b);

/* Registers go by their DWARF numbers. The CFA may be based on any general register. Any register
 * here but the stack pointer may be saved. */
enum {
    JITSYM_X86_64_RAX = 0,
    JITSYM_X86_64_RDX = 1,
    JITSYM_X86_64_RCX = 2,
    JITSYM_X86_64_RBX = 3,
    JITSYM_X86_64_RSI = 4,
    JITSYM_X86_64_RDI = 5,
    JITSYM_X86_64_RBP = 6,
    JITSYM_X86_64_RSP = 7,
    JITSYM_X86_64_R8 = 8,
    JITSYM_X86_64_R9 = 9,
    JITSYM_X86_64_R10 = 10,
    JITSYM_X86_64_R11 = 11,
    JITSYM_X86_64_R12 = 12,
    JITSYM_X86_64_R13 = 13,
    JITSYM_X86_64_R14 = 14,
    JITSYM_X86_64_R15 = 15,
    JITSYM_X86_64_RETURN_ADDRESS = 16,
    JITSYM_X86_64_XMM0 = 17, /* xmmN is JITSYM_X86_64_XMM0 + N */
    JITSYM_X86_64_XMM15 = 32
};

enum {
    JITSYM_AARCH64_X0 = 0, /* xN is JITSYM_AARCH64_X0 + N */
    JITSYM_AARCH64_FP = 29,
    JITSYM_AARCH64_LR = 30,
    JITSYM_AARCH64_RETURN_ADDRESS = 30,
    JITSYM_AARCH64_SP = 31,
    JITSYM_AARCH64_V0 = 64, /* vN is JITSYM_AARCH64_V0 + N */
    JITSYM_AARCH64_V31 = 95
};

enum {
    JITSYM_RISCV64_X0 = 0, /* xN is JITSYM_RISCV64_X0 + N; x0 itself has no rules */
    JITSYM_RISCV64_RA = 1,
    JITSYM_RISCV64_RETURN_ADDRESS = 1,
    JITSYM_RISCV64_SP = 2,
    JITSYM_RISCV64_FP = 8,
    JITSYM_RISCV64_F0 = 32, /* fN is JITSYM_RISCV64_F0 + N */
    JITSYM_RISCV64_F31 = 63
};

#ifdef __cplusplus
}
#endif

#endif
