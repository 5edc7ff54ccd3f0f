/* Loading the libraries that some outputs use. Call it without the library's lock. */
#ifndef JSYM_LIBRARIES_H
#define JSYM_LIBRARIES_H

#include <dlfcn.h>
#include <stddef.h>

/* dlopen, except that it always fails in a fully static program. It is looked up and not linked,
 * since glibc has the linker warn every such program that names it. */
static inline void *jsym_open_library(const char *path, int flags)
{
    void *(*open_library)(const char *, int) =
        (void *(*)(const char *, int))dlsym(RTLD_DEFAULT, "dlopen");

    return open_library ? open_library(path, flags) : NULL;
}

#endif
