/* patterns SEED COUNT: has the system's PCRE2 compile random patterns, and steps through a match of
 * each with the trap flag. At every instruction, in callees too, libgcc must unwind to the caller
 * and its registers. Needs JITSYM=unwind. Prints each pattern that goes wrong, and then the totals.
 */
#include "testsuite/jitsym.infer/pcre2_code.h"
#include "testsuite/lib/jit.h"
#include "testsuite/unit/support/require.h"

#include <jitsym/infer.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <unwind.h>

enum { TRAP_FLAG = 0x100, MAX_STEPS = 3000, MAX_FRAMES = 40, KEPT = 6 };
enum { LARGEST_JIT_STACK = 1 << 16 };

struct caller {
    uintptr_t pc, sp, kept[KEPT];
};

struct trace {
    struct caller found;
    uintptr_t latest_cfa;
    unsigned frames;
};

static unsigned seed;
static uintptr_t code_start, code_size;
static struct caller expected;
static volatile unsigned steps, faults;

/* Patterns ------------------------------------------------------------------------------------- */

#define ANY(choices) (choices)[(size_t)rand_r(&seed) % COUNT_OF(choices)]

static const char *const options[] = {"",
                                      "",
                                      "(?i)",
                                      "(*UTF)",
                                      "(*UTF)(*UCP)",
                                      "(*UTF)(?i)",
                                      "(?m)(*ANY)",
                                      "(?s)(*CRLF)",
                                      "(*UTF)(*ANYCRLF)(?m)",
                                      "(*NO_START_OPT)",
                                      "(*LIMIT_MATCH=9)",
                                      "(*NOTEMPTY)"};
static const uint32_t flags[] = {0,
                                 0,
                                 0,
                                 0,
                                 PCRE2_AUTO_CALLOUT,
                                 PCRE2_MATCH_INVALID_UTF,
                                 PCRE2_FIRSTLINE,
                                 PCRE2_ENDANCHORED,
                                 PCRE2_USE_OFFSET_LIMIT,
                                 PCRE2_MATCH_UNSET_BACKREF};
static const struct mode {
    uint32_t compile, match;
} modes[] = {{PCRE2_JIT_COMPLETE, 0},
             {PCRE2_JIT_COMPLETE, 0},
             {PCRE2_JIT_PARTIAL_SOFT, PCRE2_PARTIAL_SOFT},
             {PCRE2_JIT_PARTIAL_HARD, PCRE2_PARTIAL_HARD}};
static const char *const atoms[] = {"a",    "b",    "ab",   "\xc3\xa9", ".",          "[a-c]",
                                    "[^b]", "\\w",  "\\d",  "\\s",      "\\h",        "\\v",
                                    "\\R",  "\\X",  "\\C",  "\\p{Lu}",  "\\P{Greek}", "[\\p{L}1]",
                                    "\\1",  "(?1)", "(?2)", "(?R)"};
static const char *const assertions[] = {
    "^",       "$",         "\\b",       "\\B",       "\\Z",       "\\G",
    "\\K",     "(?<=a)",    "(?<!\\w.)", "(?C1)",     "(*PRUNE)",  "(*SKIP)",
    "(*THEN)", "(*COMMIT)", "(*MARK:m)", "(*SKIP:m)", "(*ACCEPT)", "(*FAIL)"};
static const char *const groups[] = {"(",   "(",     "(",     "(?:",     "(?>",   "(?=",     "(?!",
                                     "(?|", "(?(1)", "(?(R)", "(?(?=a)", "(*sr:", "(*napla:"};
static const char *const repeats[] = {"",  "",   "",   "",   "?",   "*",
                                      "+", "*?", "+?", "*+", "{2}", "{1,3}"};
static const char *const letters[] = {"a", "a", "b",    "b",        "c",           "A",
                                      "1", " ", "\r\n", "\xc3\xa9", "\xe2\x82\xac"};

// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
static void add_alternatives(FILE *text, int depth)
{
    for (int ways = 1 + rand_r(&seed) % 5 / 2; ways--; fputs(ways ? "|" : "", text)) {
        for (int items = 1 + rand_r(&seed) % 3; items--;) {
            int kind = rand_r(&seed) % 8;
            if (kind < 3 && depth) {
                fputs(ANY(groups), text);
                add_alternatives(text, depth - 1);
                fprintf(text, ")%s", ANY(repeats));
            } else if (kind == 3) {
                fputs(ANY(assertions), text);
            } else {
                fputs(ANY(atoms), text);
                fputs(ANY(repeats), text);
            }
        }
    }
}

static char *new_pattern(void)
{
    char *pattern;
    size_t size;
    FILE *text = open_memstream(&pattern, &size);

    require(text, "memory");
    fputs(ANY(options), text);
    add_alternatives(text, 1 + rand_r(&seed) % 3);
    fclose(text);
    return pattern;
}

/* Stepping ------------------------------------------------------------------------------------- */

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *context)
{
    static const int columns[KEPT] = {3, 6, 12, 13, 14, 15};
    struct trace *t = context;
    uintptr_t pc = _Unwind_GetIP(frame), cfa = _Unwind_GetCFA(frame);

    /* Debuggers stop at a frame that has the same CFA as the one before. */
    if (t->frames > MAX_FRAMES || (t->frames > 1 && cfa == t->latest_cfa))
        return _URC_END_OF_STACK;
    t->latest_cfa = cfa;
    if (pc - code_start < code_size) {
        t->frames++;
    } else if (t->frames) {
        t->found = (struct caller){.pc = pc, .sp = cfa};
        for (int i = 0; pc == expected.pc && i < KEPT; i++)
            t->found.kept[i] = _Unwind_GetGR(frame, columns[i]);
        return _URC_END_OF_STACK;
    }
    return _URC_NO_REASON;
}

static void on_trap(int signal, siginfo_t *info, void *context)
{
    greg_t *r = ((ucontext_t *)context)->uc_mcontext.gregs;
    uintptr_t pc = (uintptr_t)r[REG_RIP];

    (void)signal, (void)info;
    if (pc == code_start && !steps)
        expected = (struct caller){
            *(uintptr_t *)r[REG_RSP],
            (uintptr_t)r[REG_RSP] + sizeof pc,
            {r[REG_RBX], r[REG_RBP], r[REG_R12], r[REG_R13], r[REG_R14], r[REG_R15]}};
    if (pc - code_start < code_size || (steps && pc != expected.pc)) {
        struct trace t = {0};
        _Unwind_Backtrace(visit_frame, &t);
        faults += memcmp(&t.found, &expected, sizeof expected) != 0;
        steps++;
    }
    bool is_done = steps == MAX_STEPS || (steps && pc == expected.pc);
    r[REG_EFL] = is_done ? r[REG_EFL] & ~TRAP_FLAG : r[REG_EFL] | TRAP_FLAG;
}

/* Now and then it fails, so that the match backtracks. */
static int callout(pcre2_callout_block *block, void *context)
{
    (void)context;
    return (block->current_position + block->pattern_position) % 7 == 6;
}

static void step_through(const pcre2_code *pattern, uint32_t match_options)
{
    char subject[64], *end = subject;
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(pattern, NULL);
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    pcre2_jit_stack *stack = pcre2_jit_stack_create(1, LARGEST_JIT_STACK, NULL); /* so it grows */

    require(match && context && stack, "memory");
    pcre2_set_callout(context, callout, NULL);
    pcre2_jit_stack_assign(context, NULL, rand_r(&seed) % 2 ? stack : NULL);
    for (int left = 1 + rand_r(&seed) % 12; left--;)
        end = stpcpy(end, ANY(letters));
    pcre2_pattern_info(pattern, PCRE2_INFO_JITSIZE, &code_size);
    code_start = (uintptr_t)code_of(pattern, match_options);
    jitsym_builder *b = jitsym_begin("regex");
    jitsym_infer_unwind(b, (void *)code_start, code_size);
    require_ok(jitsym_commit(b, (void *)code_start, code_size));
    steps = faults = 0;
    raise(SIGTRAP);
    pcre2_jit_match(pattern, (PCRE2_SPTR)subject, (size_t)(end - subject), 0, match_options, match,
                    context);
    require(steps, "the code runs");
    require_ok(jitsym_remove((void *)code_start));
    pcre2_jit_stack_free(stack);
    pcre2_match_context_free(context);
    pcre2_match_data_free(match);
}

int main(int argc, char **argv)
{
    size_t all_steps = 0, all_faults = 0, offset;
    int error;

    require(argc == 3, "arguments");
    seed = (unsigned)strtoul(argv[1], NULL, 10);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    for (long left = strtol(argv[2], NULL, 10); left;) {
        char *text = new_pattern();
        struct mode mode = ANY(modes);
        uint32_t flag = ANY(flags);
        pcre2_code *pattern =
            pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, flag, &error, &offset, NULL);

        if (pattern && !pcre2_jit_compile(pattern, mode.compile)) {
            step_through(pattern, mode.match);
            if (faults)
                printf("%u of %u: %s, with %#x and %#x\n", faults, steps, text, flag, mode.match);
            all_steps += steps;
            all_faults += faults;
            left--;
        }
        pcre2_code_free(pattern);
        free(text);
    }
    printf("wrong at %zu of %zu steps\n", all_faults, all_steps);
    return 0;
}
