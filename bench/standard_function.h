/* The function that all benchmarks register: five line rows, two saved registers, two epilogues.
 * Its size, and so where its rules fall, varies with its number. */
#ifndef BENCH_STANDARD_FUNCTION_H
#define BENCH_STANDARD_FUNCTION_H

#include <jitsym.h>

enum { STANDARD_SLOT_BYTES = 64, STANDARD_LINES = 5 };

/* Function 123 is "function_0000123", on lines 616 to 620 of `file`. */
jitsym_status standard_register(const void *code, uint32_t number, const char *file);

/* Writes the code, which calls its argument unless that is null. */
void standard_emit(uint8_t *code, uint32_t number);

/* Registers nothing, but does all else that standard_register does. */
void standard_name_only(uint32_t number);

/* From now on functions have three variables, from which so many structures can be reached. */
void standard_use_variables(uint32_t struct_count, uint32_t variable_count);

#endif
