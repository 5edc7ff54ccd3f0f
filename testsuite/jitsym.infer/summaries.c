/* summaries COUNT: prints the encoding, the summary and the text of each AArch64 instruction among
 * the hints, the barriers and COUNT random words, which are the same in every run. */
#include "registrar/infer/machine.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static uint32_t random_bits(void)
{
    static uint64_t state;

    state = state * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(state >> 32);
}

/* Half of the register fields are 0 or 31, which is what aliases and the stack pointer need. */
static uint32_t random_word(void)
{
    static const uint32_t fields[] = {31, 31 << 5, 31 << 10, 31 << 16};
    uint32_t word = random_bits();

    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        uint32_t choice = random_bits() % 4;
        word = choice == 0 ? word & ~fields[i] : choice == 1 ? word | fields[i] : word;
    }
    return word;
}

static void print_summary(void *decoder, uint32_t word)
{
    static uint32_t words[1024];
    struct jsym_code code = {(const uint8_t *)words, sizeof words, 0x100000};
    struct jsym_instruction is = {.target = JSYM_OUTSIDE};
    char text[200];

    words[0] = word;
    jsym_infer_aarch64.summarise(decoder, &code, &is);
    if (is.flow == JSYM_UNDECODABLE)
        return;
    printf("%08x;flow %d to %x if %d through %d, %d%d, clobbers %" PRIx64, word, is.flow, is.target,
           is.condition, is.through, is.is_padding, is.is_marker, is.clobbers);
    for (const struct jsym_effect *effect = is.effects; effect < is.effects + is.effect_count;
         effect++)
        printf(", (%d %d %d %d %d %d %d %d)", effect->kind, effect->reg, effect->base,
               effect->other, effect->size, effect->shift, effect->is_signed, effect->value);
    jsym_infer_aarch64.print(decoder, &code, 0, text, sizeof text);
    printf(";%s\n", text);
}

int main(int argc, char **argv)
{
    void *decoder = argc == 2 ? jsym_infer_aarch64.open() : NULL;

    if (!decoder)
        return 1;
    for (uint32_t word = 0xd500001f; word < 0xd5080000; word += 32)
        print_summary(decoder, word);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        print_summary(decoder, random_word());
    jsym_infer_aarch64.close(decoder);
    return 0;
}
