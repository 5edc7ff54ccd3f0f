/* Inferred rules against the compiler's .eh_frame, at each instruction of whole libraries, and the
 * time that inference takes. Where the two sets of rules differ, the function is also executed.
 *
 *     infer-accuracy [-e N] [-v] [LIBRARY...]
 *
 * -e takes every Nth function and measures no time. -v lists the instructions that are not right.
 *
 * Padding counts too. Rules that differ are right if, by the analysis's own judgement, they recover
 * the same values: GCC for AArch64 bases the CFA on sp, for one, and inference on x29.
 *
 * The "others" in the table of docs/inference.md are in C, C++, Ada, D, Fortran and Go. They
 * include libstdc++, libsqlite3, libclang and libgnat, and for AArch64 libc, libstdc++, libz3 and
 * libgrpc. The table's misses have these causes:
 * - .eh_frame omits or delays changes of the stack pointer: in assembly functions of libc and
 *   libcrypto, in Rust's x86-64 code, and in the prologues and epilogues of LLVM 14 for AArch64.
 * - In libasan's epilogues, .eh_frame still uses the frame pointer after it is restored.
 * - In libc's longjmp and setcontext, .eh_frame describes the destination. The inferred rules lead
 *   to the caller until the stack is switched.
 * - libgcrypt's assembly overwrites callee-saved registers that only its callers save, or saves
 *   them on a realigned stack, where no rule can name them.
 *
 * In 0.001% of libz3 for AArch64, inference is wrong: landing pads get a call's saved registers.
 */
#include "bench/infer/corpus.h"
#include "bench/infer/execution.h"
#include "bench/infer/timing.h"
#include "registrar/infer/analysis.h"
#include "testsuite/unit/support/require.h"

#include <inttypes.h>
#include <unistd.h>

#define RIGHT_TARGET 99.0
#define WRONG_TARGET 0.01

enum outcome { UNKNOWN, LACKS_REGISTER, IDENTICAL, EQUIVALENT, WRONG, NOT_COMPARABLE, OUTCOMES };

struct finding {
    enum outcome outcome;
    struct jsym_row *disputed; /* the inferred rules, if they count as wrong or lack a register */
    bool is_upheld;            /* in execution they recover the caller, and .eh_frame's do not */
};

static const char *const listed_as[OUTCOMES] = {
    [UNKNOWN] = "unknown", [LACKS_REGISTER] = "lost", [WRONG] = "wrong"};

static const char *const default_libraries[] = {
    "/usr/lib/x86_64-linux-gnu/libc.so.6", "/usr/lib/x86_64-linux-gnu/libstdc++.so.6",
    "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0", "/usr/aarch64-linux-gnu/lib/libc.so.6",
    "/usr/aarch64-linux-gnu/lib/libstdc++.so.6"};

struct survey {
    struct corpus corpus;
    void *decoder;
    bool is_verbose;
    bool *is_fragment;
    size_t functions, fragments, fragment_instructions, counts[OUTCOMES], upheld[OUTCOMES];

    /* Of the function in hand. */
    size_t number;
    struct jsym_code code;
    struct finding *findings; /* by offset */
    bool has_disputes;
    struct jsym_row expected;
    bool is_comparable;
    uint64_t expected_until;
};

static struct jsym_instruction instruction_at(const struct survey *s, uint32_t offset)
{
    struct jsym_instruction instruction = {.offset = offset, .target = JSYM_OUTSIDE};

    s->corpus.machine->summarise(s->decoder, &s->code, &instruction);
    return instruction;
}

static void expect_at(struct survey *s, uint32_t offset)
{
    uint64_t address = s->code.address + offset;

    if (!offset || address >= s->expected_until) {
        s->is_comparable = corpus_row(&s->corpus, s->number, address, &s->expected);
        s->expected_until = corpus_row_end(&s->corpus, s->number, address);
    }
}

static bool same_rows(const struct jsym_machine *machine, const struct jsym_row *a,
                      const struct jsym_row *b)
{
    bool same = jsym_same_cfa(a->cfa, b->cfa);

    for (uint64_t set = machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set);
        same &= jsym_same_home(a->homes[reg], b->homes[reg]);
    }
    return same;
}

/* A function's rules are those of the entry at its first byte. A cold part's are not, or not for
 * long: GCC may put one `nop` before them. */
static bool is_fragment(struct survey *s)
{
    struct jsym_row entry;

    if (!s->code.size)
        return true;
    jsym_entry_row(s->corpus.machine, &entry);
    struct jsym_instruction first = instruction_at(s, 0);
    expect_at(s, 0);
    if (first.is_padding && first.length < s->code.size)
        expect_at(s, first.length);
    return !s->is_comparable || !same_rows(s->corpus.machine, &entry, &s->expected);
}

static void judge_point(void *context, const struct jsym_point *point)
{
    struct survey *s = context;
    const struct jsym_machine *machine = s->corpus.machine;
    enum outcome outcome = EQUIVALENT;

    expect_at(s, point->offset);
    if (point->gap || point->is_in_call || !s->is_comparable)
        return;
    for (uint64_t set = machine->preserved; set;)
        if (point->row->homes[jsym_take_register(&set)].kind == JSYM_LOST)
            outcome = LACKS_REGISTER;
    if (same_rows(machine, point->row, &s->expected))
        outcome = IDENTICAL;
    else if (jsym_first_fault(machine, point->state, &s->expected) != JSYM_NO_REGISTER)
        outcome = WRONG;
    struct finding *finding = &s->findings[point->offset];
    finding->outcome = outcome;
    if (outcome == WRONG || outcome == LACKS_REGISTER) {
        finding->disputed = zeroed(1, sizeof *finding->disputed);
        *finding->disputed = *point->row;
        s->has_disputes = true;
    }
}

static void settle_dispute(void *context, const struct execution *e, uint32_t offset)
{
    struct survey *s = context;
    struct finding *finding = &s->findings[offset];
    struct jsym_row expected;

    finding->is_upheld = finding->disputed && recovers_caller(e, finding->disputed) &&
                         corpus_row(&s->corpus, s->number, s->code.address + offset, &expected) &&
                         !recovers_caller(e, &expected);
}

/* Only if .eh_frame has the same rules after it. Or else execution could share a mistake with the
 * analysis, and run on from a call that never returns or that pops its arguments. */
static bool call_returns(void *context, uint32_t offset)
{
    const struct survey *s = context;
    struct jsym_row before, after;
    uint32_t next = offset;

    do
        next += instruction_at(s, next).length;
    while (next < s->code.size && instruction_at(s, next).is_padding);
    return corpus_row(&s->corpus, s->number, s->code.address + offset, &before) &&
           corpus_row(&s->corpus, s->number, s->code.address + next, &after) &&
           same_rows(s->corpus.machine, &before, &after);
}

static void survey_function(struct survey *s)
{
    struct jsym_analysis analysis;

    s->findings = zeroed(s->code.size, sizeof *s->findings);
    s->has_disputes = false;
    REQUIRE(jsym_analyse(&analysis, s->corpus.machine, s->code, NULL), "out of memory");
    jsym_walk(&analysis, judge_point, s);
    jsym_end_analysis(&analysis);
    if (s->has_disputes)
        execute(s->corpus.machine, s->decoder, s->code,
                (struct observer){settle_dispute, call_returns, s});

    /* A plain sweep, so that instructions which the analysis missed are counted too. */
    for (uint32_t offset = 0; offset < s->code.size; offset += instruction_at(s, offset).length) {
        expect_at(s, offset);
        enum outcome outcome = s->is_comparable ? s->findings[offset].outcome : NOT_COMPARABLE;
        s->counts[outcome]++;
        s->upheld[outcome] += s->findings[offset].is_upheld;
        if (s->is_verbose && listed_as[outcome]) {
            char text[96];
            s->corpus.machine->print(s->decoder, &s->code, offset, text, sizeof text);
            printf("%s %" PRIx64 " %" PRIx64 " %s%s\n", listed_as[outcome], s->code.address,
                   s->code.address + offset, text,
                   s->findings[offset].is_upheld ? " (upheld)" : "");
        }
    }
    for (uint32_t offset = 0; offset < s->code.size; offset++)
        free(s->findings[offset].disputed);
    free(s->findings);
}

static void print_score(const char *judge, size_t right, size_t wrong, size_t total)
{
    double right_percent = 100.0 * (double)right / (double)total;
    double wrong_percent = 100.0 * (double)wrong / (double)total;

    printf("  %s: right %.3f%% (target: at least %.0f%%: %s), ", judge, right_percent, RIGHT_TARGET,
           right_percent >= RIGHT_TARGET ? "met" : "missed");
    printf("wrong %.4f%%, %zu instructions (target: at most %.2f%%: %s)\n", wrong_percent, wrong,
           WRONG_TARGET, wrong_percent <= WRONG_TARGET ? "met" : "missed");
}

static size_t report(const struct survey *s, const char *path)
{
    const size_t *counts = s->counts, *upheld = s->upheld;
    size_t right = counts[IDENTICAL] + counts[EQUIVALENT];
    size_t total = right + counts[WRONG] + counts[UNKNOWN] + counts[LACKS_REGISTER];
    double percent = 100.0 / (double)total;

    printf("%s: %zu functions, %zu instructions\n", path, s->functions, total);
    printf("  left out: %zu fragments of %zu instructions, and %zu with no plain rule\n",
           s->fragments, s->fragment_instructions, counts[NOT_COMPARABLE]);
    printf("  the very same rules %.1f%%, gaps %.3f%%, a lost callee-saved register %.3f%%\n",
           (double)counts[IDENTICAL] * percent, (double)counts[UNKNOWN] * percent,
           (double)counts[LACKS_REGISTER] * percent);
    print_score("by .eh_frame", right, counts[WRONG], total);
    print_score("by execution", right + upheld[WRONG] + upheld[LACKS_REGISTER],
                counts[WRONG] - upheld[WRONG], total);
    return total + counts[NOT_COMPARABLE];
}

static void survey_library(const char *path, size_t every, bool is_verbose)
{
    struct survey s = {.is_verbose = is_verbose};

    open_corpus(&s.corpus, path);
    s.decoder = s.corpus.machine->open();
    s.is_fragment = zeroed((size_t)s.corpus.count, sizeof *s.is_fragment);
    for (; s.number < (size_t)s.corpus.count; s.number += every ? every : 1) {
        s.code = corpus_code(&s.corpus, s.number);
        s.is_fragment[s.number] = is_fragment(&s);
        if (s.is_fragment[s.number]) {
            s.fragments++;
            for (uint32_t at = 0; at < s.code.size; at += instruction_at(&s, at).length)
                s.fragment_instructions++;
        } else {
            s.functions++;
            survey_function(&s);
        }
    }
    size_t instructions = report(&s, path);
    if (!every)
        time_library(&s.corpus, s.is_fragment, instructions);
    free(s.is_fragment);
    s.corpus.machine->close(s.decoder);
    close_corpus(&s.corpus);
}

int main(int argc, char **argv)
{
    size_t every = 0;
    bool is_verbose = false;

    for (int option; (option = getopt(argc, argv, "e:v")) != -1;) {
        if (option == '?')
            return EXIT_FAILURE;
        if (option == 'e')
            every = strtoul(optarg, NULL, 10);
        is_verbose |= option == 'v';
    }
    for (size_t i = 0; optind == argc && i < COUNT_OF(default_libraries); i++)
        survey_library(default_libraries[i], every, is_verbose);
    for (int i = optind; i < argc; i++)
        survey_library(argv[i], every, is_verbose);
    return EXIT_SUCCESS;
}
