#include "registrar/support/instructions.h"

#if defined(__x86_64__)

#include <stdbool.h>
#include <string.h>

/* What follows each opcode, with a row for each high digit:
 *
 *   .  nothing                   m  ModRM
 *   b  one byte                  B  ModRM and one byte
 *   w  two bytes                 W  ModRM and two bytes
 *   e  three bytes               D  ModRM and four bytes
 *   d  four bytes                Z  ModRM and z
 *   z  two or four bytes         t  ModRM, and b if it selects TEST
 *   v  two, four or eight bytes  T  ModRM, and z if it selects TEST
 *   a  an address                x  invalid
 *   p  a prefix                  r  a REX prefix
 *
 * The bytes that lead to other tables are marked invalid here. So are the prefixes of APX. */
static const char x86_one_byte_forms[16][17] = {
    "mmmmbzxxmmmmbzxx", "mmmmbzxxmmmmbzxx", "mmmmbzpxmmmmbzpx", "mmmmbzpxmmmmbzpx",
    "rrrrrrrrrrrrrrrr", "................", "xxxmppppzZbB....", "bbbbbbbbbbbbbbbb",
    "BZxBmmmmmmmmmmmm", "..........x.....", "aaaa....bz......", "bbbbbbbbvvvvvvvv",
    "BBw.xxBZe.w..bx.", "mmmmxxx.mmmmmmmm", "bbbbbbbbddxb....", "p.pp..tT......mm",
};

/* After 0F. The ModRM of a move to or from a control register never has a displacement. */
static const char x86_two_byte_forms[16][17] = {
    "mmmmx.....x.xm.B", "mmmmmmmmmmmmmmmm", "bbbbxxxxmmmmmmmm", "......x.xxxxxxxx",
    "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "BBBBmmm.mmxxmmmm",
    "dddddddddddddddd", "mmmmmmmmmmmmmmmm", "...mBmmm...mBmmm", "mmmmmmmmmmBmmmmm",
    "mmBmBBBm........", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm",
};

enum { X86_MAX_LENGTH = 15 };

struct x86_decoding {
    const uint8_t *at;
    bool operand_prefix, address_prefix, repne_prefix, rex_w;
};

static char x86_form(const char forms[16][17], uint8_t opcode)
{
    return forms[opcode >> 4][opcode & 15];
}

static void x86_read_prefixes(struct x86_decoding *d, const uint8_t *end)
{
    for (; d->at < end; d->at++) {
        char form = x86_form(x86_one_byte_forms, *d->at);
        if (form != 'p' && form != 'r')
            break;
        d->operand_prefix |= *d->at == 0x66;
        d->address_prefix |= *d->at == 0x67;
        d->repne_prefix |= *d->at == 0xf2;
        d->rex_w = form == 'r' && (*d->at & 8); /* REX counts only as the last prefix */
    }
}

/* Reads the rest of a VEX, EVEX or XOP prefix, and the opcode. */
static char x86_read_vector_opcode(struct x86_decoding *d, size_t prefix_rest, unsigned map)
{
    static const char form_of_map[] = "xmmBxmmxBmD";
    uint8_t opcode = d->at[prefix_rest];

    d->at += prefix_rest + 1;
    if (map == 1 && opcode == 0x77) /* vzeroupper */
        return '.';
    if (map == 1 && x86_form(x86_two_byte_forms, opcode) == 'B')
        return 'B';
    if (map >= strlen(form_of_map))
        return 'x';
    return form_of_map[map];
}

static char x86_read_opcode(struct x86_decoding *d)
{
    uint8_t first = *d->at++, second = *d->at;

    if (first == 0xc5)
        return x86_read_vector_opcode(d, 1, 1);
    if (first == 0xc4 || (first == 0x8f && (second & 31) >= 8))
        return x86_read_vector_opcode(d, 2, second & 31);
    if (first == 0x62)
        return x86_read_vector_opcode(d, 3, second & 7);
    if (first != 0x0f)
        return x86_form(x86_one_byte_forms, first);
    d->at++;
    if (second == 0x38 || second == 0x3a) {
        d->at++;
        return second == 0x38 ? 'm' : 'B';
    }
    if (second == 0x78 && (d->operand_prefix || d->repne_prefix)) /* extrq, insertq */
        return 'W';
    return x86_form(x86_two_byte_forms, second);
}

/* With its SIB byte and displacement. */
static size_t x86_modrm_length(const uint8_t *at)
{
    unsigned mode = at[0] >> 6;
    bool has_sib = mode != 3 && (at[0] & 7) == 4;
    bool has_no_base = mode == 0 && (at[has_sib] & 7) == 5;

    return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

static size_t x86_immediate_length(const struct x86_decoding *d, char form)
{
    size_t operand = d->operand_prefix && !d->rex_w ? 2 : 4;
    bool is_test = (*d->at >> 3 & 7) < 2;

    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
    case 'W':
        return 2;
    case 'e':
        return 3;
    case 'd':
    case 'D':
        return 4;
    case 'z':
    case 'Z':
        return operand;
    case 'v':
        return d->rex_w ? 8 : operand;
    case 'a':
        return d->address_prefix ? 4 : 8;
    case 't':
        return is_test;
    case 'T':
        return is_test ? operand : 0;
    default:
        return 0;
    }
}

size_t jsym_instruction_length(const uint8_t *code, size_t available)
{
    /* A padded copy, so that one check at the end does for every read. */
    uint8_t copy[2 * X86_MAX_LENGTH] = {0};
    struct x86_decoding d = {.at = copy};

    if (available == 0)
        return 0;
    if (available > X86_MAX_LENGTH)
        available = X86_MAX_LENGTH;
    memcpy(copy, code, available);
    x86_read_prefixes(&d, copy + available);
    char form = x86_read_opcode(&d);
    size_t length = (size_t)(d.at - copy) + x86_immediate_length(&d, form);
    if (strchr("mBWDZtT", form))
        length += x86_modrm_length(d.at);
    return form != 'x' && length <= available ? length : 0;
}

#elif defined(__aarch64__)

size_t jsym_instruction_length(const uint8_t *code, size_t available)
{
    (void)code;
    return available >= 4 ? 4 : 0;
}

#elif defined(__riscv)

size_t jsym_instruction_length(const uint8_t *code, size_t available)
{
    /* Five low bits that are all set announce a longer encoding, of which none is ratified. */
    if (available < 2 || (code[0] & 31) == 31)
        return 0;
    if ((code[0] & 3) != 3)
        return 2;
    return available >= 4 ? 4 : 0;
}

#endif
