/* The JVMTI agent: describes what a JVM generates. The JVM always goes on, whatever fails here. */
#include "agents/jvmti/frames.h"
#include "agents/jvmti/interpreter.h"
#include "agents/jvmti/methods.h"
#include "agents/jvmti/positions.h"

#include <jitsym/extend.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static _Thread_local bool is_replaying;

static void JNICALL method_loaded(jvmtiEnv *jvmti, jmethodID id, jint size, const void *code,
                                  jint map_length, const jvmtiAddrLocationMap *map,
                                  const void *compile_info)
{
    struct methods methods = {.jvmti = jvmti};
    const struct method *method = find_method(&methods, id);

    (void)map_length, (void)map; /* it has only the outermost method */
    if (method && size > 0) {
        jitsym_builder *b = jitsym_begin(method->name);
        if (jitsym_is_recording(b)) {
            describe_positions(b, &methods, method, code, (uint32_t)size, compile_info);
            describe_method_frame(b, code, (uint32_t)size);
        }
        if (jitsym_commit(b, code, (size_t)size) != JITSYM_OK)
            jitsym_add(method->name, code, (size_t)size);
    }
    free_methods(&methods);
}

static void JNICALL method_unloaded(jvmtiEnv *jvmti, jmethodID id, const void *code)
{
    (void)jvmti, (void)id;
    jitsym_remove(code);
}

static void note_function(void *found, const jitsym_function *function)
{
    (void)function;
    *(bool *)found = true;
}

static void JNICALL stub_generated(jvmtiEnv *jvmti, const char *name, const void *code, jint size)
{
    bool is_known = false;

    (void)jvmti;
    if (!name || size <= 0)
        return;
    /* A replay lists the stubs, and then the buffers that hold them, which would replace them. */
    if (is_replaying)
        jitsym_for_each(code, (size_t)size, note_function, &is_known);
    if (is_known)
        return;
    jitsym_builder *b = jitsym_begin(name);
    describe_stub_frame(b, name, code, (uint32_t)size);
    if (strcmp(name, INTERPRETER_NAME) == 0)
        commit_interpreter(b, code, (size_t)size);
    else
        jitsym_commit(b, code, (size_t)size);
}

/* Methods that were compiled while the JVM started have had no event. */
static void JNICALL vm_started(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jni, (void)thread;
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
}

static jvmtiError replay(jvmtiEnv *jvmti)
{
    is_replaying = true;
    jvmtiError error = (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
    is_replaying = false;
    return error ? error : (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
}

static jvmtiError subscribe(jvmtiEnv *jvmti)
{
    static const jvmtiCapabilities capabilities = {.can_generate_compiled_method_load_events = 1,
                                                   .can_get_line_numbers = 1,
                                                   .can_get_source_file_name = 1};
    static const jvmtiEventCallbacks callbacks = {.VMInit = vm_started,
                                                  .CompiledMethodLoad = method_loaded,
                                                  .CompiledMethodUnload = method_unloaded,
                                                  .DynamicCodeGenerated = stub_generated};
    static const jvmtiEvent events[] = {JVMTI_EVENT_VM_INIT, JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
                                        JVMTI_EVENT_COMPILED_METHOD_LOAD,
                                        JVMTI_EVENT_DYNAMIC_CODE_GENERATED};
    jvmtiError error = (*jvmti)->AddCapabilities(jvmti, &capabilities);

    if (!error)
        error = (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    for (size_t i = 0; !error && i < sizeof events / sizeof *events; i++)
        error = (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
    return error;
}

static jint start(JavaVM *vm, bool is_running)
{
    /* The agent may be named twice, as in JAVA_TOOL_OPTIONS and on the command line. */
    static atomic_flag has_started = ATOMIC_FLAG_INIT;
    jvmtiEnv *jvmti;

    if (atomic_flag_test_and_set(&has_started))
        return JNI_OK;
    jvmtiError error = (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) == JNI_OK
                           ? subscribe(jvmti)
                           : JVMTI_ERROR_NOT_AVAILABLE;
    if (!error && is_running)
        error = replay(jvmti);
    if (error)
        fprintf(stderr, "jitsym: the JVM does not report its code (JVMTI error %d)\n", (int)error);
    return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)options, (void)reserved;
    return start(vm, false);
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    (void)options, (void)reserved;
    return start(vm, true);
}
