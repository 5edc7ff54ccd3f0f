/* Which outputs are on. Needs the library's lock, which a call may let go of for a while. */
#ifndef JSYM_CONFIG_H
#define JSYM_CONFIG_H

#include <jitsym.h>
#include <stdbool.h>

/* Starts the outputs that JITSYM names, or the default. After a success it does nothing. */
jitsym_status jsym_config_start(void);

/* Turns every output off, whatever JITSYM says, and saves nothing. */
void jsym_config_stop(void);

bool jsym_config_has_started(void);

jitsym_status jsym_config_apply(const char *list);

/* Has each output that is on write out what it has gathered. */
jitsym_status jsym_config_save(void);

#endif
