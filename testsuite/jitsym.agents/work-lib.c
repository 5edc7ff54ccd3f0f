/* The native methods of Work.java. */
#include <dlfcn.h>
#include <jitsym/listener.h>
#include <jni.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { NOTHING, CRASH, WAIT, REPLACE_AND_WAIT, RARE };

static int *volatile nowhere;

JNIEXPORT jint JNICALL Java_Work_act(JNIEnv *jni, jclass work, jint action)
{
    if (action == CRASH)
        return *nowhere;
    /* The compiler has left that branch out, so the JVM gives up the code that we return to. */
    if (action == REPLACE_AND_WAIT)
        (*jni)->CallStaticIntMethod(jni, work,
                                    (*jni)->GetStaticMethodID(jni, work, "outer", "(I)I"), RARE);
    if (action != NOTHING) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    return 0;
}

struct search {
    const char *name;
    bool is_found;
    __typeof__(jitsym_function_name) *name_of;
};

static void compare(void *context, const jitsym_function *function)
{
    struct search *search = context;

    search->is_found |= strstr(search->name_of(function), search->name) != NULL;
}

JNIEXPORT jboolean JNICALL Java_Work_isDescribed(JNIEnv *jni, jclass work, jstring name)
{
    void *jitsym = dlopen("libjitsym.so.0", RTLD_LAZY | RTLD_NOLOAD);

    (void)work;
    if (!jitsym)
        return true;
    __typeof__(jitsym_for_each) *for_each = dlsym(jitsym, "jitsym_for_each");
    struct search search = {.name = (*jni)->GetStringUTFChars(jni, name, NULL),
                            .name_of = dlsym(jitsym, "jitsym_function_name")};
    for_each(NULL, SIZE_MAX, compare, &search);
    (*jni)->ReleaseStringUTFChars(jni, name, search.name);
    dlclose(jitsym);
    return search.is_found;
}
