/* The outputs for debuggers. They differ only in the format of their symfiles. */
#ifndef JSYM_DEBUGGER_OUTPUTS_H
#define JSYM_DEBUGGER_OUTPUTS_H

#include "registrar/core/output.h"

extern const struct jsym_output jsym_gdb_output;
extern const struct jsym_output jsym_gdb_reader_output;

#endif
