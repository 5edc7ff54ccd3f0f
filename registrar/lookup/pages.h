/* Reading memory that a damaged stack may point to. All of it is async-signal-safe. */
#ifndef JSYM_PAGES_H
#define JSYM_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No supported machine has smaller pages. */
enum { JSYM_PAGE_BITS = 12, JSYM_PAGE_SIZE = 1 << JSYM_PAGE_BITS, JSYM_KNOWN_PAGES = 32 };

/* The pages that one backtrace has found readable. Starts out zeroed. */
struct jsym_pages {
    uintptr_t last_bytes[JSYM_KNOWN_PAGES];
};

static inline uintptr_t *jsym_page_slot(struct jsym_pages *pages, uintptr_t address)
{
    return &pages->last_bytes[(address >> JSYM_PAGE_BITS) % JSYM_KNOWN_PAGES];
}

static inline void jsym_trust_page(struct jsym_pages *pages, uintptr_t address)
{
    *jsym_page_slot(pages, address) = address | (JSYM_PAGE_SIZE - 1);
}

/* Asks the kernel. Keeps errno. */
bool jsym_probe_page(struct jsym_pages *pages, uintptr_t address);

static inline bool jsym_is_readable(struct jsym_pages *pages, uintptr_t address)
{
    return *jsym_page_slot(pages, address) == (address | (JSYM_PAGE_SIZE - 1)) ||
           jsym_probe_page(pages, address);
}

/* A slot may lie in what a sanitizer takes for another frame's padding. */
#define JSYM_UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))
static inline JSYM_UNSANITIZED uintptr_t jsym_word_at(uintptr_t address)
{
    typedef uintptr_t unaligned_word __attribute__((aligned(1), may_alias));
    return *(const unaligned_word *)address; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static inline bool jsym_read_word(struct jsym_pages *pages, uintptr_t address, uintptr_t *value)
{
    if (!jsym_is_readable(pages, address) || !jsym_is_readable(pages, address + sizeof *value - 1))
        return false;
    *value = jsym_word_at(address);
    return true;
}

#endif
