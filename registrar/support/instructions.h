/* Where the host's instructions end. That tells a debugger's trap from an operand like it. */
#ifndef JSYM_INSTRUCTIONS_H
#define JSYM_INSTRUCTIONS_H

#include <stddef.h>
#include <stdint.h>

/* The length of the instruction at code, or 0 if it is invalid or longer than available. Not all
 * that is invalid is noticed: an unassigned encoding may get the length of its neighbours. */
size_t jsym_instruction_length(const uint8_t *code, size_t available);

#endif
