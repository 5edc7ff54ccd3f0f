/* A large merge takes milliseconds, so it is spread over many of the JIT's calls. The old symfiles
 * stay on the list until the new one is whole. Any change to them cancels the merge, and so does a
 * debugger: its rules of what may merge hold only for the moment. */
#ifndef JSYM_INCREMENTAL_MERGE_H
#define JSYM_INCREMENTAL_MERGE_H

#include "registrar/partition/slots.h"

/* No other may be under way. Returns false if the run is to be merged at once instead. */
bool jsym_start_merge(struct jsym_partition *partition, struct jsym_run run);

/* These two need a merge that is under way. */
void jsym_continue_merge(struct jsym_partition *partition);
void jsym_cancel_merge(struct jsym_partition *partition);

#endif
