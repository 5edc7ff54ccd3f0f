#include "reader/demangle.h"

#include "format/mangling.h"

#include <dlfcn.h>
#include <stddef.h>

/* GDB is a C++ program, so it has this call, unless it was linked statically. */
char *jsym_demangle(const char *name)
{
    char *(*demangle)(const char *, char *, size_t *, int *) =
        jsym_is_mangled(name) ? dlsym(RTLD_DEFAULT, "__cxa_demangle") : NULL;
    int status;

    return demangle ? demangle(name, NULL, NULL, &status) : NULL;
}
