#ifndef TEST_PCRE2_CODE_H
#define TEST_PCRE2_CODE_H

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* PCRE2 has no call for this. Its JIT's data follows an allocator and the character tables. */
static inline uint8_t *code_of(const pcre2_code *pattern, uint32_t match_options)
{
    enum { JIT_DATA = 4 };
    int mode = match_options == PCRE2_PARTIAL_HARD ? 2 : match_options == PCRE2_PARTIAL_SOFT;

    return ((uint8_t * *const *)pattern)[JIT_DATA][mode];
}

#endif
