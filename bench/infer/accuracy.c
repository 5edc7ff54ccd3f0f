/* Inferred rules against the compiler's .eh_frame, at each instruction of whole libraries, and the
 * time that inference takes against that of decoding alone. Times are processor time.
 *
 *     infer-accuracy [-e N] [-v] [LIBRARY...]
 *
 * -e takes every Nth function and measures no time. -v lists the instructions that are not right.
 */
#include "bench/infer/corpus.h"
#include "registrar/infer/host.h"
#include "testsuite/unit/support/require.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#define RIGHT_TARGET 99.0
#define WRONG_TARGET 0.01
#define TIME_TARGET 3.0

enum { ROUNDS = 3 };
enum outcome { UNKNOWN, LACKS_REGISTER, IDENTICAL, EQUIVALENT, WRONG, NOT_COMPARABLE, OUTCOMES };

static const char *const listed_as[OUTCOMES] = {
    [UNKNOWN] = "unknown", [LACKS_REGISTER] = "lost", [WRONG] = "wrong"};

static const char *const default_libraries[] = {
    "/usr/lib/x86_64-linux-gnu/libc.so.6", "/usr/lib/x86_64-linux-gnu/libstdc++.so.6",
    "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0", "/usr/aarch64-linux-gnu/lib/libc.so.6"};

struct survey {
    struct corpus corpus;
    void *decoder;
    bool is_verbose;
    bool *is_fragment;
    size_t wrong_without_rules;
    size_t functions, fragments, fragment_instructions, counts[OUTCOMES];

    /* Of the function in hand. */
    size_t number;
    struct jsym_code code;
    uint8_t *outcomes; /* by offset */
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
    s->outcomes[point->offset] = (uint8_t)outcome;
}

static void survey_function(struct survey *s)
{
    struct jsym_analysis analysis;
    bool has_no_rules = corpus_row_end(&s->corpus, s->number, s->code.address) == UINT64_MAX;

    s->outcomes = zeroed(s->code.size, 1);
    REQUIRE(jsym_analyse(&analysis, s->corpus.machine, s->code, NULL), "out of memory");
    jsym_walk(&analysis, judge_point, s);
    jsym_end_analysis(&analysis);

    /* A plain sweep, so that instructions which the analysis missed are counted too. */
    for (uint32_t offset = 0; offset < s->code.size; offset += instruction_at(s, offset).length) {
        expect_at(s, offset);
        enum outcome outcome = s->is_comparable ? s->outcomes[offset] : NOT_COMPARABLE;
        s->counts[outcome]++;
        s->wrong_without_rules += outcome == WRONG && has_no_rules;
        if (s->is_verbose && listed_as[outcome]) {
            char text[96];
            s->corpus.machine->print(s->decoder, &s->code, offset, text, sizeof text);
            printf("%s %" PRIx64 " %" PRIx64 " %s\n", listed_as[outcome], s->code.address,
                   s->code.address + offset, text);
        }
    }
    free(s->outcomes);
}

/* Time ----------------------------------------------------------------------------------------- */

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void decode_x86_64(struct jsym_code code)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (uint32_t at = 0; at < code.size;)
        at += ZYAN_SUCCESS(
                  ZydisDecoderDecodeFull(&decoder, code.bytes + at, code.size - at, &is, operands))
                  ? is.length
                  : 1;
}

static void decode_aarch64(struct jsym_code code)
{
    static csh handle;
    static cs_insn *is;

    if (!is) {
        cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle);
        cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
        is = cs_malloc(handle);
    }
    for (uint32_t at = 0; at + 4 <= code.size; at += 4)
        cs_disasm_iter(handle, &(const uint8_t *){code.bytes + at}, &(size_t){4},
                       &(uint64_t){code.address + at}, is);
}

static void ignore_point(void *context, const struct jsym_point *point)
{
    (void)context;
    (void)point;
}

/* The builder takes only the host's rules, so for other code the time ends with the rows. */
static void infer(const struct jsym_machine *machine, struct jsym_code code)
{
    struct jsym_analysis analysis;

    if (machine == jsym_host_machine) {
        jitsym_builder *b = jitsym_begin("function");
        jitsym_infer_unwind(b, code.bytes, code.size);
        jitsym_discard(b);
    } else {
        REQUIRE(jsym_analyse(&analysis, machine, code, NULL), "out of memory");
        jsym_walk(&analysis, ignore_point, NULL);
        jsym_end_analysis(&analysis);
    }
}

/* The two take turns every few functions, so that a change in the machine's load hits both. */
static void time_library(const struct survey *s, size_t instructions)
{
    enum { TURN = 64 };
    const struct corpus *corpus = &s->corpus;
    void (*decode)(struct jsym_code) =
        corpus->machine == &jsym_infer_x86_64 ? decode_x86_64 : decode_aarch64;
    double decoding = 0, inferring = 0;

    for (int round = 0; round < ROUNDS; round++) {
        for (size_t number = 0; number < (size_t)corpus->count;) {
            struct jsym_code codes[TURN];
            size_t count = 0;
            for (; count < TURN && number < (size_t)corpus->count; number++)
                if (!s->is_fragment[number])
                    codes[count++] = corpus_code(corpus, number);
            double start = now();
            for (size_t i = 0; i < count; i++)
                decode(codes[i]);
            double middle = now();
            for (size_t i = 0; i < count; i++)
                infer(corpus->machine, codes[i]);
            decoding += middle - start;
            inferring += now() - middle;
        }
    }
    printf("  %.0f ns an instruction, %.2fx decoding alone (target: at most %.0fx: %s)\n",
           inferring / ROUNDS / (double)instructions * 1e9, inferring / decoding, TIME_TARGET,
           inferring / decoding <= TIME_TARGET ? "met" : "missed");
}

static size_t report(const struct survey *s, const char *path)
{
    const size_t *counts = s->counts;
    size_t unknown = counts[UNKNOWN] + counts[LACKS_REGISTER];
    size_t total = counts[IDENTICAL] + counts[EQUIVALENT] + counts[WRONG] + unknown;
    double percent = 100.0 / (double)total;
    double right = (double)(counts[IDENTICAL] + counts[EQUIVALENT]) * percent;
    double wrong = (double)counts[WRONG] * percent;

    printf("%s: %zu functions, %zu instructions\n", path, s->functions, total);
    printf("  left out: %zu fragments of %zu instructions, and %zu with no plain rule\n",
           s->fragments, s->fragment_instructions, counts[NOT_COMPARABLE]);
    printf("  right %.3f%% (target: at least %.0f%%: %s); the very same rules %.1f%%\n", right,
           RIGHT_TARGET, right >= RIGHT_TARGET ? "met" : "missed",
           (double)counts[IDENTICAL] * percent);
    printf("  wrong %.4f%%, %zu instructions (target: at most %.2f%%: %s)\n", wrong, counts[WRONG],
           WRONG_TARGET, wrong <= WRONG_TARGET ? "met" : "missed");
    if (s->wrong_without_rules)
        printf("    %zu of them in functions that build a frame, but whose own entry has no rules; "
               "the rest are %.4f%%\n",
               s->wrong_without_rules, (double)(counts[WRONG] - s->wrong_without_rules) * percent);
    printf("  unknown %.3f%%: gaps %.3f%%, and a lost callee-saved register %.3f%%\n",
           (double)unknown * percent, (double)counts[UNKNOWN] * percent,
           (double)counts[LACKS_REGISTER] * percent);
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
        time_library(&s, instructions);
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
