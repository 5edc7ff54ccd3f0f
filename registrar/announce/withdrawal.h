/* Step 2 of a round: taking symfiles off the descriptor's list, unless the debugger holds them. */
#ifndef JSYM_WITHDRAWAL_H
#define JSYM_WITHDRAWAL_H

#include "registrar/announce/round.h"

/* Marks the retired symfiles that are kept. It comes before step 1, so that successors can wait. */
void jsym_decide_what_stays(const struct jsym_round *round);

/* For a symfile that has been listed again after a change. */
void jsym_unlink_old_entries(struct jsym_round *round, struct jsym_symfile *symfile);

/* Unregisters and releases those that are not kept. A stop since step 1 may keep more. */
void jsym_withdraw_retired(struct jsym_round *round);

#endif
