/* When the user of a GDB without the script has had the program stopped. That is when GDB takes
 * pointers into symfiles. Needs the library's lock. */
#ifndef JSYM_STOPS_H
#define JSYM_STOPS_H

#include <stdbool.h>
#include <stdint.h>

struct jsym_stops {
    /* Rises if there may have been a stop, and so at each look if stops cannot be seen. */
    uint64_t count;
    bool were_all_stopped; /* for certain, since the look before */
    bool is_gdb;
    /* GDB runs the program for `finish`, a call or a step, or has another thread stopped. */
    bool is_in_command;
};

/* As of the latest look. */
extern struct jsym_stops jsym_stops;

/* Only under JSYM_DEBUGGER. */
void jsym_look_for_stops(void);

/* Takes back what looking has put on the descriptor's list. */
void jsym_end_looking_for_stops(void);

#endif
