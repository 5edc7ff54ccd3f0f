/* Groups: functions that are registered and removed together, perhaps with the ELF object that they
 * came from. libjitsym-object is built on this. The rules at the top of <jitsym.h> hold here too.
 */
#ifndef JITSYM_GROUP_H
#define JITSYM_GROUP_H

#include <jitsym/listener.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITSYM_MAX_GROUP_MEMBERS 1048576  /* JITSYM_ERROR_OUT_OF_RANGE */
#define JITSYM_MAX_OBJECT_SIZE 2147483647 /* bytes; JITSYM_ERROR_OBJECT_TOO_LARGE */

/* Never used twice. 0 is no group. */
typedef uint64_t jitsym_group_id;

/* What jitsym_commit takes. This structure will never grow. */
typedef struct jitsym_group_member {
    jitsym_builder *builder;
    const void *code;
    size_t size;
} jitsym_group_member;

/* Debuggers get `object` in place of the members' descriptions, for as long as every member stays
 * where it is. Once one is removed, overwritten or moved, they get the others' descriptions. */
#define JITSYM_SHOW_OBJECT 1u

typedef struct jitsym_group {
    size_t struct_size;                 /* sizeof(jitsym_group) */
    const jitsym_group_member *members; /* by rising address, and disjoint */
    size_t member_count;
    const void *object; /* NULL, or an ELF file with load addresses in its section headers */
    size_t object_size;
    unsigned flags; /* 0 or JITSYM_SHOW_OBJECT, which copies the object */
    /* NULL, or called once after a successful commit, when the group ends. It is a callback in the
     * sense of <jitsym/listener.h>. */
    void (*ended)(void *context);
    void *context;
} jitsym_group;

/* Commits all of the members or none, with no other thread's change in between. It ends their
 * builders, unless `group` is NULL or its size is unknown. `id` may be NULL.
 *
 * If memory runs out or a listener refuses midway, the members that were emitted are freed again,
 * and the functions that they overlapped are emitted again, in their groups. Should memory be too
 * short even for that, those come back with the first call that has enough; until then they can be
 * removed, and commits and moves return JITSYM_ERROR_NO_MEMORY. One that a listener now refuses
 * with another status is forgotten.
 *
 * A group ends with its last function, however that goes. If there is nothing to record, it ends at
 * once and its id is 0. One that shows an object and has no members lasts until it is removed. */
JITSYM_API jitsym_status jitsym_commit_group(const jitsym_group *group, jitsym_group_id *id);

/* The same, and debuggers also get a copy of `supplement`, for as long as they would get an object.
 * That is an ELF file with what builders cannot describe, such as global variables. It must claim
 * none of the members' code, and JITSYM_SHOW_OBJECT excludes it. It may be NULL, with a size of 0.
 */
JITSYM_API jitsym_status jitsym_commit_group_with(const jitsym_group *group, const void *supplement,
                                                  size_t supplement_size, jitsym_group_id *id);

/* Removes what is left of the group, as jitsym_remove does. An id of 0 is no error. */
JITSYM_API jitsym_status jitsym_remove_group(jitsym_group_id id);

/* The group of the function with a byte at `address`, or 0. A callback may call it. */
JITSYM_API jitsym_group_id jitsym_group_at(const void *address);

/* For `emitted`: the object of the function's group and its size, or NULL and 0. `is_first` says
 * whether this is the lowest of its functions, so that a listener can take each object once. A
 * replay finds only objects that are being shown to debuggers. Either pointer may be NULL. */
JITSYM_API const void *jitsym_function_object(const jitsym_function *function, size_t *size,
                                              int *is_first);

#ifdef __cplusplus
}
#endif

#endif
