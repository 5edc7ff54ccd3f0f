/* What a debugger may hold of a symfile. docs/architecture.md has the rule that these serve. */
#ifndef JSYM_HOLDS_H
#define JSYM_HOLDS_H

#include "registrar/announce/symfile.h"

/* Starts each of the JIT's calls. */
void jsym_observe_debugger(void);

/* Whether a debugger has been given the symfile, or will be if one comes. */
bool jsym_is_announced(const struct jsym_symfile *symfile);

/* Whether a debugger has the symfile now, or its predecessor. It is then copied on write. */
static inline bool jsym_is_loaded(const struct jsym_symfile *symfile)
{
    return jsym_debugger() && (jsym_is_announced(symfile) || symfile->listing.predecessor);
}

/* A pinned symfile never merges. */
bool jsym_is_pinned(const struct jsym_symfile *symfile);

/* Whether a function is to get a symfile of its own when the one that it is in is rewritten. */
bool jsym_needs_own_symfile(const jitsym_function *function);

/* Whether a GDB without the script may have pointers into a symfile that has been replaced. */
bool jsym_may_be_held(const struct jsym_symfile *symfile);

/* Whether a trap has appeared in the symfile's freed code since the last call. If a part of that
 * is `changing`, it is left out, and the next call starts afresh. */
bool jsym_freed_code_has_new_trap(struct jsym_symfile *symfile, const struct jsym_range *changing);

#endif
