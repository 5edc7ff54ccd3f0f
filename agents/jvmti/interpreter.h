/* The interpreter, as debuggers get it. */
#ifndef JSYM_JVMTI_INTERPRETER_H
#define JSYM_JVMTI_INTERPRETER_H

#include <jitsym.h>

#define INTERPRETER_NAME "Interpreter" /* as HotSpot reports it */

/* jitsym_commit, but debuggers also learn where its frames keep the caller's stack pointer. */
jitsym_status commit_interpreter(jitsym_builder *b, const void *code, size_t size);

#endif
