#ifndef JSYM_NATIVE_H
#define JSYM_NATIVE_H

#include "registrar/backtrace/walk.h"

/* Moves the walk from a frame of native code to its caller, by the .eh_frame of the code's object.
 * An outermost frame gives JITSYM_ERROR_NO_CALLER. Async-signal-safe. */
jitsym_status jsym_step_native(struct jsym_walk *walk);

#endif
