#ifndef JSYM_HASH_H
#define JSYM_HASH_H

#include <stdint.h>
#include <string.h>

/* Multiplicative hashing: only the high half is well mixed. */
static inline uint64_t jsym_hash_step(uint64_t state, uint64_t word)
{
    return ((state << 32 | state >> 32) ^ word) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline uint32_t jsym_hash_word(uint64_t word)
{
    return (uint32_t)(jsym_hash_step(jsym_hash_step(0, word), 0) >> 32);
}

static inline uint32_t jsym_hash_bytes(const void *bytes, size_t length)
{
    const unsigned char *at = bytes;
    uint64_t state = length;
    uint64_t word;

    for (; length >= sizeof word; length -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        state = jsym_hash_step(state, word);
    }
    for (word = 0; length; length--)
        word = word << 8 | *at++;
    return jsym_hash_word(jsym_hash_step(state, word));
}

#endif
