/* Turns tokens into syntax trees, and checks every name. README.md has the grammar. */
#ifndef TINY_PARSER_H
#define TINY_PARSER_H

#include "program.h"

/* Adds the functions of `source` to `program`, which must already hold the builtins. Exits with a
 * message at the first error, so the compiler never meets one. */
void parse_program(struct program *program, const struct source *source);

#endif
