/* The C functions that scripts can call. */
#ifndef TINY_BUILTINS_H
#define TINY_BUILTINS_H

#include "program.h"

void define_builtins(struct program *program);

#endif
