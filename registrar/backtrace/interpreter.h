/* An interpreter's layout as it is stored. The GDB script reads it too, also from cores, so any
 * change needs a new version. Every field is a 64-bit little-endian word.
 *
 * No list of activations is kept for threads or fibers. They are found by searching each frame: a
 * jitsym_activation counts if `seal` is JSYM_ACTIVATION_MAGIC XORed with its own address,
 * `return_address` is its frame's, and `base` is that frame's CFA or frame pointer. */
#ifndef JSYM_INTERPRETER_H
#define JSYM_INTERPRETER_H

#include "registrar/lookup/pages.h"

#include <jitsym/interpreter.h>

#define JSYM_INTERPRETER_MAGIC UINT64_C(0x493a4d595354494a) /* "JITSYM:I" */
#define JSYM_ACTIVATION_MAGIC UINT64_C(0x413a4d595354494a)  /* "JITSYM:A" */

enum { JSYM_INTERPRETER_VERSION = 1 };

enum jsym_guest_field {
    JSYM_GUEST_NAME,
    JSYM_GUEST_CALLER,
    JSYM_GUEST_FILE,
    JSYM_GUEST_LINE,
    JSYM_GUEST_NAME_LENGTH,
    JSYM_GUEST_FILE_LENGTH,
    JSYM_GUEST_FIELDS
};

struct jsym_guest_operation {
    uint64_t kind, operand;
};

struct jsym_guest_program {
    uint64_t count;
    struct jsym_guest_operation operations[JITSYM_MAX_OPERATIONS];
};

struct jitsym_interpreter {
    uint64_t magic, version;
    struct jsym_guest_program programs[JSYM_GUEST_FIELDS];
};

/* These are async-signal-safe. */

bool jsym_has_interpreters(void);

/* For a pointer that may be damaged. */
bool jsym_is_interpreter(const jitsym_interpreter *interpreter, struct jsym_pages *pages);

/* Returns false if the program is left out or damaged, or if a load would fault. */
bool jsym_run_guest_program(const struct jsym_guest_program *program, uintptr_t frame,
                            struct jsym_pages *pages, uintptr_t *value);

#endif
