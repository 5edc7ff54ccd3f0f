/* The hooks of <jitsym/embed.h>, and jitsym_version. */
#include "testsuite/unit/support/audit.h"
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/scratch_folder.h"

#include <jitsym/embed.h>
#include <jitsym/lookup.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Its blocks start inside malloc's, so neither allocator can take the other's. */
struct heap {
    size_t live, total;
    bool is_full;
};

struct block_header {
    _Alignas(max_align_t) struct heap *heap;
};

static struct block_header *header_of(struct heap *heap, void *block)
{
    struct block_header *header = (struct block_header *)block - 1;

    assert_ptr_equal(header->heap, heap);
    return header;
}

static void *allocate(void *context, size_t size)
{
    struct heap *heap = context;
    struct block_header *header = heap->is_full ? NULL : malloc(sizeof *header + size);

    assert_int_not_equal(size, 0);
    if (!header)
        return NULL;
    header->heap = heap;
    heap->live++;
    heap->total++;
    return memset(header + 1, 0xa5, size);
}

static void *reallocate(void *heap, void *block, size_t size)
{
    struct block_header *header = realloc(header_of(heap, block), sizeof *header + size);
    return header ? header + 1 : NULL;
}

static void release(void *heap, void *block)
{
    ((struct heap *)heap)->live--;
    free(header_of(heap, block));
}

static struct heap heap;
static const jitsym_allocator allocator = {sizeof allocator, &heap, allocate, reallocate,
                                           release,          NULL,  NULL};

static void add_and_remove_functions(const char *outputs)
{
    static struct model model;

    assert_ok(jitsym_configure(outputs));
    for (uint32_t id = 1; id <= 1000; id++) {
        struct change change = {.function = {CODE_BASE + (uintptr_t)id * 64, 60, id, id % 8 == 0}};
        assert_ok(perform_change(&change));
        model_apply(&model, &change);
    }
    assert_true(heap.total > 1000);
    audit_symfiles(&model, "gdb,gdb-reader");
    assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
    assert_ok(jitsym_configure("off"));
}

static void all_memory_goes_back_to_the_allocator(void)
{
    assert_ok(jitsym_set_allocator(&allocator));
    add_and_remove_functions("gdb,gdb-reader");
    assert_int_equal(heap.live, 0);
}

static void the_other_outputs_use_the_allocator_too(void)
{
    use_scratch_folder();
    assert_ok(jitsym_set_allocator(&allocator));
    assert_ok(jitsym_enable_lookup());
    add_and_remove_functions("gdb,gdb-reader,perf-map,jitdump,pprof,gprof,symbol-table,unwind");
}

static void a_full_allocator_is_no_memory(void)
{
    assert_ok(jitsym_set_allocator(&allocator));
    heap.is_full = true;
    assert_int_equal(jitsym_add("f", at(0), 1), JITSYM_ERROR_NO_MEMORY);
    heap.is_full = false;
    assert_ok(jitsym_add("f", at(0), 1));
}

static void a_late_allocator_is_refused(void)
{
    jitsym_builder *b = jitsym_begin("f");

    assert_int_equal(jitsym_set_allocator(&allocator), JITSYM_ERROR_ALLOCATOR_IN_USE);
    assert_ok(jitsym_commit(b, at(0), 1));
    assert_int_equal(heap.total, 0);
}

static void only_the_first_whole_allocator_is_taken(void)
{
    jitsym_allocator other = allocator;

    other.reallocate = NULL;
    assert_int_equal(jitsym_set_allocator(NULL), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(jitsym_set_allocator(&other), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_ok(jitsym_set_allocator(&allocator));
    other = allocator;
    other.context = NULL;
    assert_int_equal(jitsym_set_allocator(&other), JITSYM_ERROR_ALLOCATOR_IN_USE);
    assert_ok(jitsym_add("f", at(0), 1));
    assert_true(heap.live > 0);
}

static pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_forked_enough;

static void lock_heap(void *context)
{
    (void)context;
    pthread_mutex_lock(&heap_lock);
}

static void unlock_heap(void *context)
{
    (void)context;
    pthread_mutex_unlock(&heap_lock);
}

static void *allocate_locked(void *context, size_t size)
{
    lock_heap(context);
    void *block = allocate(context, size);
    sched_yield();
    unlock_heap(context);
    return block;
}

static void release_locked(void *context, void *block)
{
    lock_heap(context);
    release(context, block);
    unlock_heap(context);
}

static void *commit_until_told(void *unused)
{
    while (!has_forked_enough) {
        jitsym_add("f", at(0), 1);
        jitsym_remove(at(0));
    }
    return unused;
}

static void a_child_finds_the_heap_unlocked(void)
{
    pthread_t thread;
    int status;

    assert_ok(jitsym_set_allocator(&(jitsym_allocator){sizeof allocator, &heap, allocate_locked,
                                                       reallocate, release_locked, lock_heap,
                                                       unlock_heap}));
    pthread_create(&thread, NULL, commit_until_told, NULL);
    for (int i = 0; i < 100; i++) {
        if (!fork())
            _exit(pthread_mutex_trylock(&heap_lock));
        wait(&status);
        assert_int_equal(status, 0);
    }
    has_forked_enough = true;
    pthread_join(thread, NULL);
}

enum { LOG_BYTES = 1024 };

static void append_to_log(void *log, jitsym_log_level level, const char *message)
{
    size_t length = strlen(log);
    snprintf((char *)log + length, LOG_BYTES - length, "%d %s|", (int)level, message);
}

static void messages_go_to_the_callback_until_it_is_unset(void)
{
    char log[LOG_BYTES] = "";

    setenv("JITSYM_DIR", "/no/such\nfolder", 1);
    jitsym_set_log(append_to_log, log);
    capture_stderr();
    jitsym_status first = jitsym_configure("perf-map");
    jitsym_set_log(NULL, NULL);
    jitsym_status second = jitsym_configure("jitdump");
    assert_string_equal(
        captured_stderr(),
        "jitsym: the jitdump output is off: /no/such?folder: No such file or directory\n");
    assert_string_equal(
        log, "0 the perf-map output is off: /no/such?folder: No such file or directory|");
    assert_int_equal(first, JITSYM_ERROR_OUTPUT_FAILED);
    assert_int_equal(second, JITSYM_ERROR_OUTPUT_FAILED);
}

static void the_version_is_the_headers(void **state)
{
    char expected[32];

    (void)state;
    snprintf(expected, sizeof expected, "%d.%d.%d", JITSYM_VERSION_MAJOR, JITSYM_VERSION_MINOR,
             JITSYM_VERSION_PATCH);
    assert_string_equal(jitsym_version(), expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED(all_memory_goes_back_to_the_allocator),
        ISOLATED(the_other_outputs_use_the_allocator_too),
        ISOLATED(a_full_allocator_is_no_memory),
        ISOLATED(a_child_finds_the_heap_unlocked),
        ISOLATED(a_late_allocator_is_refused),
        ISOLATED(only_the_first_whole_allocator_is_taken),
        ISOLATED(messages_go_to_the_callback_until_it_is_unset),
        cmocka_unit_test(the_version_is_the_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
