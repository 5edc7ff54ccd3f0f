/* Which functions share a symbol file in GDB.
 *
 * GDB cannot have two sections at one address, so each file is a slice of the address space, and is
 * replaced when anything in its span changes. Slices are small enough for that to be cheap, and few
 * enough for GDB, which goes through all of its files whenever it gets one. */
#ifndef JSYM_SLICES_H
#define JSYM_SLICES_H

#include "command/symbol_file.h"

/* Tells the slices of each change to the registry. */
extern const jitsym_listener slices_listener;

/* Functions in these rising and disjoint ranges get no symbol. Takes the buffer over. */
void slices_avoid(struct jsym_buffer ranges);

/* Prints "remove NUMBER" for each slice that is out of date, and forgets it. */
void slices_remove_outdated(void);

bool slices_are_outdated(void);

/* Makes slices of the functions that are in none. Writes each into the folder as NUMBER.elf, and
 * prints "add NUMBER START END". Returns 0 or an errno value. */
int slices_add_new(const char *folder);

/* Deletes each NUMBER.elf that may be in the folder, from 0 on. */
void slices_delete_files(const char *folder);

#endif
