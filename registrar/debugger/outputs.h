/* The outputs for debuggers. They differ in the format of their symfiles, and in whether those
 * merge. */
#ifndef JSYM_DEBUGGER_OUTPUTS_H
#define JSYM_DEBUGGER_OUTPUTS_H

#include "registrar/core/output.h"

extern const struct jsym_output jsym_gdb_output;
extern const struct jsym_output jsym_gdb_reader_output;
extern const struct jsym_output jsym_lldb_output;

#endif
