/* The copies of libgcc's unwinder in the process: the libgcc_s that glibc loads, and the one that
 * the program was linked with. */
#ifndef JSYM_UNWIND_LIBGCC_H
#define JSYM_UNWIND_LIBGCC_H

#include <stdbool.h>
#include <stdint.h>

enum { JSYM_MAX_LIBGCCS = 2 };

/* What libgcc keeps for each registration, in its caller's memory. Old startup files allocate it,
 * so it cannot grow. */
struct jsym_libgcc_object {
    _Atomic uintptr_t lowest_pc;
    void *text_base, *data_base;
    struct jsym_fde_vector *_Atomic vector;
    uintptr_t flags;
    struct jsym_libgcc_object *next;
};

struct jsym_libgcc {
    void (*add)(const void *fdes, struct jsym_libgcc_object *object, void *text, void *data);
    void (*add_many)(void *fde_lists, struct jsym_libgcc_object *object, void *text, void *data);
    void *(*remove)(const void *registered);
    const void *(*find)(void *pc, void *bases);
};

/* Call it without the library's lock. */
void jsym_load_libgcc(void);

/* An errno if libgcc_s may be there but could not be loaded, and else 0. */
int jsym_libgcc_shortage(void);

/* Returns how many there are. */
unsigned jsym_find_libgccs(struct jsym_libgcc copies[JSYM_MAX_LIBGCCS]);

/* Whether it has an FDE for `pc`. If not, one that was built without _dl_find_object takes the
 * loader's lock. So under the library's lock, ask only where the answer should be yes. */
bool jsym_libgcc_knows(const struct jsym_libgcc *libgcc, uintptr_t pc);

/* A set of unwinders has a bit for each libgcc, by its place among the copies, and one for the
 * rest. */
enum {
    JSYM_OTHER_UNWINDERS = 1 << JSYM_MAX_LIBGCCS,
    JSYM_ALL_UNWINDERS = 2 * JSYM_OTHER_UNWINDERS - 1
};

/* Those of `to_ask` that have an FDE for `pc`. If it has a personality routine, then all: with our
 * rules the others would skip its handlers. */
unsigned jsym_unwinders_to_omit(uintptr_t pc, unsigned to_ask);

#endif
