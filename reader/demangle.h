/* GDB shows the name of a reader's block as it is given. */
#ifndef JSYM_DEMANGLE_H
#define JSYM_DEMANGLE_H

/* The C++ name, from malloc. NULL if the name is not a mangled one. */
char *jsym_demangle(const char *name);

#endif
