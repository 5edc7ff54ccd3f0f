/* The program and its libraries, found without the loader's lock. Async-signal-safe. */
#ifndef JSYM_OBJECTS_H
#define JSYM_OBJECTS_H

#include "registrar/lookup/pages.h"

/* Valid while the object is loaded, as it is while it has a frame on the stack. */
struct jsym_loaded_object {
    const char *path;
    uintptr_t bias;              /* from the file's addresses to the process's */
    uintptr_t header;            /* where the file's first byte is */
    const uint8_t *eh_frame_hdr; /* or NULL */
};

bool jsym_find_loaded_object(uintptr_t address, struct jsym_pages *pages,
                             struct jsym_loaded_object *object);

/* The start of an ELF file has its layout and its build id, so a hash of that tells whether the
 * file at `path` is still the one that was loaded. */
enum { JSYM_FINGERPRINT_BYTES = 1024 };

uint32_t jsym_object_fingerprint(const struct jsym_loaded_object *object, struct jsym_pages *pages);

#endif
