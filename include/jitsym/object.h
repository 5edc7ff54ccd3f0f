/* Registers the functions of a compiled ELF object. Link with libjitsym-object; the pkg-config name
 * is jitsym-object. The rules at the top of <jitsym.h> hold here too. docs/objects.md is the
 * manual. */
#ifndef JITSYM_OBJECT_H
#define JITSYM_OBJECT_H

#include <jitsym/group.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Registers every function symbol in an executable section, with its lines and unwind rules, or
 * else nothing. The section headers hold the load addresses. The image may be unaligned, and may be
 * freed on return. Call it before the code first runs. The limits are those of a group, and
 * JITSYM_MAX_TOTAL_NAMES.
 *
 * For the "unwind" output, a function with handlers needs its data sections loaded and relocated.
 *
 * If the object has more than records can hold, such as variables or types, debuggers get a copy of
 * it in place of the records. */
JITSYM_API jitsym_status jitsym_add_object(const void *image, size_t size);

/* Debuggers never get the object itself, so that thousands of objects stay fast to debug. They see
 * no parameters or local variables, and the global variables and aliases of at most 256 objects. */
#define JITSYM_OBJECT_LINES_ONLY 1u

typedef struct jitsym_object_options {
    size_t struct_size; /* sizeof(jitsym_object_options) */
    unsigned flags;     /* 0 or JITSYM_OBJECT_LINES_ONLY */
    /* For a relocatable object: where each section is loaded, by its index in the section table.
     * For a NULL entry, and past the count, the section's header says. */
    const void *const *section_addresses;
    size_t section_count;
} jitsym_object_options;

/* The same, with choices. `options` and `id` may be NULL. The object is a group, whose id is 0 if
 * there was nothing to record. */
JITSYM_API jitsym_status jitsym_add_object_with(const void *image, size_t size,
                                                const jitsym_object_options *options,
                                                jitsym_group_id *id);

/* Frees all of the object's functions: another name for jitsym_remove_group. After
 * jitsym_add_object, jitsym_group_at gives the id. */
JITSYM_API jitsym_status jitsym_remove_object(jitsym_group_id id);

#ifdef __cplusplus
}
#endif

#endif
