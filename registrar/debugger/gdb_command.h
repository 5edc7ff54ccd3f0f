/* Whether GDB is in the middle of a command that runs the program to a certain frame.
 *
 * For `finish` and for a call in an expression, GDB 13 to 18 keep a pointer to the function's
 * symbol until the program comes back, and crash if its symfile was unregistered meanwhile. Merging
 * can wait, so it leaves alone the symfiles that are older than the command. */
#ifndef JSYM_GDB_COMMAND_H
#define JSYM_GDB_COMMAND_H

#include <stdbool.h>
#include <stdint.h>

extern __attribute__((visibility("hidden"))) volatile uint32_t jsym_command_sentinel;

/* False under rr, whose replay would see breakpoints that the recording did not, and diverge. */
bool jsym_may_watch_gdb_commands(void);

uint64_t jsym_number_gdb_command(void);

/* 0 if there is no such command, and else a number that no other command has. */
static inline uint64_t jsym_gdb_command(void)
{
    return jsym_command_sentinel ? jsym_number_gdb_command() : 0;
}

#endif
