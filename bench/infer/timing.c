#include "bench/infer/timing.h"

#include "registrar/infer/host.h"
#include "testsuite/unit/support/require.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <time.h>

#define TIME_TARGET 3.0

enum { ROUNDS = 3 };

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
void time_library(const struct corpus *corpus, const bool *is_fragment, size_t instructions)
{
    enum { TURN = 64 };
    void (*decode)(struct jsym_code) =
        corpus->machine == &jsym_infer_x86_64 ? decode_x86_64 : decode_aarch64;
    double decoding = 0, inferring = 0;

    for (int round = 0; round < ROUNDS; round++) {
        for (size_t number = 0; number < (size_t)corpus->count;) {
            struct jsym_code codes[TURN];
            size_t count = 0;
            for (; count < TURN && number < (size_t)corpus->count; number++)
                if (!is_fragment[number])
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
