/* The output for the unwinders in the process (docs/in-process.md). */
#ifndef JSYM_UNWIND_OUTPUT_H
#define JSYM_UNWIND_OUTPUT_H

#include "registrar/core/output.h"

extern const struct jsym_output jsym_unwind_output;

#endif
