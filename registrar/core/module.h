/* The program or shared object that this copy of the library is part of. */
#ifndef JSYM_MODULE_H
#define JSYM_MODULE_H

#include <stdbool.h>

/* False for a program, and for a library that was linked with -z nodelete, as libjitsym.so is. */
bool jsym_module_can_be_unloaded(void);

/* Call it when the library starts. Needs the library's lock. */
void jsym_module_watch_for_exit(void);

/* For a destructor with a priority: whether dlclose runs it. At exit other threads go on, and may
 * need all that is registered. It errs in two ways:
 *
 * - True at exit, if the library started before `main` or never. So be safe there too.
 * - False for a dlclose in an exit handler. So whatever the answer, leave nobody a pointer into a
 *   module that can be unloaded. */
bool jsym_module_is_unloading(void);

#endif
