/* The names, files and lines of the Java methods in one piece of compiled code. They are not kept
 * from one event to the next, since a class can be redefined or unloaded in between. */
#ifndef JSYM_JVMTI_METHODS_H
#define JSYM_JVMTI_METHODS_H

#include <jvmti.h>
#include <stdint.h>

struct method {
    struct method *next;
    jmethodID id;
    char *name; /* java.util.HashMap.get */
    char *file; /* java/util/HashMap.java, or NULL */
    jvmtiLineNumberEntry *lines;
    jint line_count;
};

struct methods {
    jvmtiEnv *jvmti;
    struct method *first;
};

/* NULL if the JVM does not know the method, or memory has run out. */
const struct method *find_method(struct methods *methods, jmethodID id);

void free_methods(struct methods *methods);

/* 0 if there is no source. A negative index stands for the method's entry. */
uint32_t line_of(const struct method *method, jint bytecode_index);

#endif
