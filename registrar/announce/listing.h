/* Step 1 of a round: putting symfiles on the descriptor's list. */
#ifndef JSYM_LISTING_H
#define JSYM_LISTING_H

#include "registrar/announce/round.h"

/* The ends of the chain of listed symfiles, of all outputs. */
extern struct jsym_symfile *jsym_first_listed;
extern struct jsym_symfile *jsym_last_listed;

/* How many of them have a duplicate. */
extern size_t jsym_duplicate_count;

/* Lists the symfile's current image. Returns whether the debugger was told. */
bool jsym_list_symfile(struct jsym_round *round, struct jsym_symfile *symfile);

/* Puts back the entries of one that the debugger has not let go of. */
void jsym_list_again(struct jsym_symfile *symfile);

/* Takes a symfile off the chain. */
void jsym_unchain_symfile(const struct jsym_listing *listing);

/* Unregisters the entry, but shows `bytes` as its symfile during the event. GDB drops the file that
 * it read for the entry, and LLDB the one that it read from `bytes`. */
void jsym_unlink_as(struct jsym_entry *entry, const void *bytes);

#endif
