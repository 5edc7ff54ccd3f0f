/* Changes to the set of live functions, each with its events. Needs the library's lock. */
#ifndef JSYM_REGISTRY_H
#define JSYM_REGISTRY_H

#include "registrar/core/function.h"

struct jsym_member;

/* Copies the record. On success the registry takes over its references to shared items. `member` is
 * NULL unless the function belongs to a group. */
jitsym_status jsym_registry_add(const jitsym_function *function, struct jsym_member *member);

/* Adds all the pieces of one function or none. They must be disjoint, and the first is the entry.
 * Copies the records, and takes over their references whatever the status. */
jitsym_status jsym_registry_add_pieces(const jitsym_function *pieces, size_t count);

/* Finds a registered function's pieces by number, from the entry. Most have one: themselves. */
bool jsym_registry_piece(const jitsym_function *function, size_t number, jitsym_function *piece);

/* For a record that is not in the registry: its references to files and shape. */
void jsym_take_references(const jitsym_function *function);
void jsym_release_references(const jitsym_function *function);

jitsym_status jsym_registry_remove(uintptr_t start);
void jsym_registry_remove_range(uintptr_t start, uintptr_t end);

/* A move takes two calls. The first changes nothing, and gives the function at its new address. */
jitsym_status jsym_registry_check_move(uintptr_t from, uintptr_t to, jitsym_function *moved);
jitsym_status jsym_registry_move(uintptr_t from, jitsym_function moved);

struct jsym_amounts {
    uint64_t functions, code_bytes, record_bytes;
};

/* Since the process began. */
extern struct jsym_amounts jsym_registry_added, jsym_registry_freed;

#endif
