/* Puts supplements on the descriptor's list. Needs the library's lock.
 *
 * Every event costs GDB time for each file that it has, so past the first few hundred, supplements
 * share files, called batches. Any watchpoint or condition may point into a file that a debugger
 * has read, and the process cannot tell. So only a supplement that none has read joins a batch, and
 * a batch stays until its last object goes. */
#ifndef JSYM_BATCHES_H
#define JSYM_BATCHES_H

#include "registrar/core/groups.h"
#include "registrar/support/switches.h"

/* The group's `entry` must describe its supplement. No call can fail: if memory runs out,
 * each supplement is a file of its own. */
#if JITSYM_WITH_BATCHES
void jsym_batches_add(struct jsym_group *group);
void jsym_batches_remove(struct jsym_group *group);

/* For each new function, once the debugger has it. It may use the variables of other objects. */
void jsym_batches_note_code(uintptr_t start);
#else
#define jsym_batches_add(group) jsym_announce_entry(&(group)->entry, true)
#define jsym_batches_remove(group) jsym_announce_entry(&(group)->entry, false)
#define jsym_batches_note_code(start) ((void)0)
#endif

#endif
