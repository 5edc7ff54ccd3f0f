/* The second step of a commit: from an encoded function to the registry. Each call takes the lock.
 */
#ifndef JSYM_INSTALL_H
#define JSYM_INSTALL_H

#include "format/record.h"

#include <jitsym/group.h>

struct jsym_path {
    uint32_t offset; /* in a text */
    uint32_t size;   /* with the NUL */
};

/* A record but for the ids of its files and its shape, which only the lock's holder can get. */
struct jsym_encoded {
    uintptr_t start;
    uint32_t size;
    struct jsym_record record;
    const char *text;
    const struct jsym_path *paths;
    struct jsym_cursor shape; /* its steps; empty if there are no rules */
    uint8_t *room;            /* for the ids and the whole record */
    void *allocation;         /* NULL, or the block that holds the rows and the room */
};

jitsym_status jsym_install(const struct jsym_encoded *encoded);

/* All or none. The first is the entry. */
jitsym_status jsym_install_pieces(const struct jsym_encoded *pieces, size_t count);

struct jsym_supplement {
    const void *bytes;
    size_t size; /* 0: there is none */
};

/* All or none. With fewer members than `spec` has, nothing is recorded and the group ends at once.
 */
jitsym_status jsym_install_group(const jitsym_group *spec, struct jsym_supplement supplement,
                                 const struct jsym_encoded *members, size_t count,
                                 jitsym_group_id *id);

#endif
