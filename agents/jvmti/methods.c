#include "agents/jvmti/methods.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void release(jvmtiEnv *jvmti, void *block)
{
    if (block)
        (*jvmti)->Deallocate(jvmti, block);
}

/* `class_path` is like "java/util/Map$Entry", and need not end there. */
static char *qualified_name(const char *class_path, int length, const char *method)
{
    char *name;

    if (asprintf(&name, "%.*s.%s", length, class_path, method) < 0)
        return NULL;
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    return name;
}

/* A class names its file without folders. By convention those are its package. */
static char *source_path(const char *class_path, const char *file)
{
    const char *slash = strrchr(class_path, '/');
    char *path;

    return asprintf(&path, "%.*s%s", slash ? (int)(slash + 1 - class_path) : 0, class_path, file) <
                   0
               ? NULL
               : path;
}

static void look_up(jvmtiEnv *jvmti, struct method *method)
{
    char *name = NULL, *signature = NULL, *file = NULL;
    jclass owner;

    if (!(*jvmti)->GetMethodName(jvmti, method->id, &name, NULL, NULL) &&
        !(*jvmti)->GetMethodDeclaringClass(jvmti, method->id, &owner) &&
        !(*jvmti)->GetClassSignature(jvmti, owner, &signature, NULL) && signature[0] == 'L') {
        const char *class_path = signature + 1;
        method->name = qualified_name(class_path, (int)strcspn(class_path, ";"), name);
        if (!(*jvmti)->GetSourceFileName(jvmti, owner, &file) && *file &&
            !(*jvmti)->GetLineNumberTable(jvmti, method->id, &method->line_count, &method->lines))
            method->file = source_path(class_path, file);
    }
    release(jvmti, name);
    release(jvmti, signature);
    release(jvmti, file);
}

const struct method *find_method(struct methods *methods, jmethodID id)
{
    struct method *method = methods->first;

    while (method && method->id != id)
        method = method->next;
    if (!method && (method = malloc(sizeof *method))) {
        *method = (struct method){.next = methods->first, .id = id};
        methods->first = method;
        look_up(methods->jvmti, method);
    }
    return method && method->name ? method : NULL;
}

void free_methods(struct methods *methods)
{
    while (methods->first) {
        struct method *method = methods->first;
        methods->first = method->next;
        release(methods->jvmti, method->lines);
        free(method->name);
        free(method->file);
        free(method);
    }
}

uint32_t line_of(const struct method *method, jint bytecode_index)
{
    const jvmtiLineNumberEntry *best = NULL;
    jlocation wanted = bytecode_index < 0 ? 0 : bytecode_index;

    /* A class file may have its lines in any order. */
    for (jint i = 0; method->file && i < method->line_count; i++) {
        const jvmtiLineNumberEntry *entry = &method->lines[i];
        if (entry->start_location <= wanted &&
            (!best || entry->start_location > best->start_location))
            best = entry;
    }
    return best ? (uint32_t)best->line_number : 0;
}
