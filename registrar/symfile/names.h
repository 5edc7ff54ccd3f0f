/* A format with symbols and nothing else. It reads no record, so it needs no lock. */
#ifndef JSYM_NAMES_H
#define JSYM_NAMES_H

#include "registrar/symfile/image.h"

extern const struct jsym_format jsym_names_format;

/* A function that is fit only for this format. It points to `name`. */
static inline jitsym_function jsym_bare_name(const char *name, uintptr_t start, uint32_t size)
{
    return (jitsym_function){.start = start, .size = size, .record = (const uint8_t *)name};
}

#endif
