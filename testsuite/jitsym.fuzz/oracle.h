/* What the builder's fuzzer has told the library, and the checks that it reads back. */
#ifndef FUZZ_ORACLE_H
#define FUZZ_ORACLE_H

#include "testsuite/unit/support/description.h"

#include <jitsym/pieces.h>

enum { MOST_ROWS = 320 };

/* The calls that one builder got, in their order. */
struct told {
    const char *name;
    struct place declared;
    bool rules_are_unknown; /* it used a shorthand */
    size_t line_count, rule_count, scope_count, entry_count;
    struct place lines[MOST_ROWS];
    jitsym_rule_row rules[MOST_ROWS];
    struct told_scope {
        uint32_t parent;
        const char *callee; /* NULL for a block */
        struct place call;
    } scopes[MOST_ROWS]; /* the first is the function's */
    struct told_entry {
        uint32_t offset, scope;
    } entries[MOST_ROWS];
};

/* These follow calls that have succeeded. `told` must last until oracle_finish. */
void oracle_commit(const struct told *told, const jitsym_piece *pieces, size_t count);
void oracle_remove_range(uintptr_t start, size_t size);

/* These make the call too, and check its status. */
void oracle_remove(uintptr_t start);
void oracle_move(uintptr_t from, uintptr_t to);

/* Where some function starts, or 0 if there is none. */
uintptr_t oracle_pick(unsigned choice);
size_t oracle_room(void);

/* Checks the registry, lookup and the symfiles, removes everything, and checks that it is gone. */
void oracle_finish(void);

#endif
