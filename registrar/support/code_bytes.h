/* Reading a function's code, which may be execute-only or not mapped at all. */
#ifndef JSYM_CODE_BYTES_H
#define JSYM_CODE_BYTES_H

#include <jitsym/listener.h>
#include <stdbool.h>

/* Never faults. What cannot be read comes out as zeros, and the result is then false. */
bool jsym_copy_code(void *into, const jitsym_function *function);

#endif
