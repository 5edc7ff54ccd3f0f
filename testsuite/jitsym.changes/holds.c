/* `subject` calls C, which changes other functions while GDB holds something of `subject`.
 * Usage: holds CHANGE NEIGHBOURS [thread | background] [wait] [one-file] [idler] [types] [reused]
 *
 * CHANGE is none, compile, remove, evict, refill, recompile, slide, patch, or one that affects
 * `subject` itself: relocate or abandon. With "thread" another thread makes it during the call, and
 * with "background" all the time. With "wait", the program waits for a debugger first. With
 * "one-file", `subject` has the source file of its neighbours. Each "idler" is a thread that only
 * sleeps. With "types", each neighbour also has a `struct Pair` and an `enum Count`. With
 * "reused", two neighbours are replaced before the wait. */
#include "testsuite/lib/jit.h"
#include "testsuite/lib/jit_list.h"

#include <jitsym/patch.h>
#include <jitsym/variables.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SLOT = 128, MOST_FUNCTIONS = 1 << 16, SUBJECT_SLOT = 20 };

static uint8_t *arena;
static uint8_t *subject_code;
static uintptr_t *return_address; /* into `subject` */
static jmp_buf outside;
static uint8_t *neighbour; /* the one after `subject` */
static jitsym_type *int64, *pair, *count_type;
static const char *change;
static int slots_used;
static int changes_made;
static const char *new_name = "neighbour_21"; /* tests set these six */
static int first_shift = 1;
static bool also_refills;
static int recompilations = 4;
static void (*after_recompiling)(void);
static bool stays_at_end;
static volatile bool has_ended;
static bool in_thread, in_background, in_one_file;
static size_t group_size; /* how many functions shared a symfile with `subject` at first */

static uint8_t *slot(int number)
{
    return arena + (size_t)number * SLOT;
}

static void describe_inlined(struct code *code, const char *name, const char *file, uint32_t line)
{
    jitsym_enter_scope(
        code->builder, code->size,
        jitsym_inlined_call(code->builder, JITSYM_FUNCTION_SCOPE, name, file, line, 0));
}

/* Calls its second argument, and returns its first plus 2. */
static void compile(const char *name, const char *file, void *place)
{
    bool is_subject = place == slot(SUBJECT_SLOT);
    char path[PATH_MAX];
    struct code code;

    snprintf(path, sizeof path, "%s/%s", getenv("TEST_LIB_DIR"), file);
    code_begin(&code, name);
    jitsym_builder *b = code.builder;
    jitsym_returns(b, int64);
    code_line(&code, path, 1);
    jitsym_frame_prologue(b, 0);
    EMIT(&code, "\x55\x48\x89\xe5\x57\x57"); /* push rbp; mov rbp, rsp; push rdi; push rdi */
    jitsym_on_stack(b, code.size, jitsym_parameter(b, JITSYM_FUNCTION_SCOPE, "n", int64), -24);
    jitsym_on_stack(b, code.size, jitsym_local(b, JITSYM_FUNCTION_SCOPE, "total", int64), -32);
    if (pair && !is_subject) {
        jitsym_on_stack(b, code.size, jitsym_local(b, JITSYM_FUNCTION_SCOPE, "pair", pair), -32);
        jitsym_on_stack(b, code.size, jitsym_local(b, JITSYM_FUNCTION_SCOPE, "count", count_type),
                        -24);
    }
    code_line(&code, path, 2);
    EMIT(&code, "\x48\xff\x45\xf0"); /* inc qword [rbp - 16] */
    describe_inlined(&code, is_subject ? "pause_here" : "other_pause", path, 3);
    code_line(&code, path, 8);
    EMIT(&code, "\xb8\xcc\x00\x00\x00"); /* mov eax, 0xcc, which is no trap */
    jitsym_enter_scope(b, code.size, JITSYM_FUNCTION_SCOPE);
    code_line(&code, path, 4);
    EMIT(&code, "\xff\xd6"); /* call rsi */
    describe_inlined(&code, is_subject ? "bump" : "other_bump", path, 5);
    code_line(&code, path, 9);
    EMIT(&code, "\x48\xff\x45\xf0"); /* inc qword [rbp - 16] */
    jitsym_enter_scope(b, code.size, JITSYM_FUNCTION_SCOPE);
    code_line(&code, path, 6);
    EMIT(&code, "\x48\x8b\x45\xf0"); /* mov rax, [rbp - 16] */
    jitsym_frame_epilogue(b, code.size, code.size + 2);
    EMIT(&code, "\xc9\xc3"); /* leave; ret */
    code_install(&code, place);
}

static void compile_more(int count)
{
    char name[32];

    for (; count && slots_used < MOST_FUNCTIONS; count--, slots_used++) {
        snprintf(name, sizeof name, "neighbour_%d", slots_used);
        if (slots_used == SUBJECT_SLOT)
            compile("subject", in_one_file ? "other.src" : "../jitsym.changes/subject.src",
                    slot(slots_used));
        else
            compile(name, "other.src", slot(slots_used));
    }
}

static long leaf(long x)
{
    return x;
}

/* Moves ten neighbours a little, onto their own places. */
static void slide(void)
{
    enum { STEP = 8, SIZE = 10 * SLOT - SLOT / 2 };

    memmove(neighbour + STEP, neighbour, SIZE);
    require_ok(jitsym_move_range(neighbour, SIZE, neighbour + STEP));
    neighbour += STEP;
}

/* Moves `subject` a little while it runs, as a compacting collector would. */
static void relocate(void)
{
    enum { STEP = 2 };

    memmove(subject_code + STEP, subject_code, SLOT / 2);
    require_ok(jitsym_move(subject_code, subject_code + STEP));
    subject_code += STEP;
    *return_address += STEP;
}

static void compile_one_more(void)
{
    compile_more(1);
    if (also_refills) {
        require_ok(jitsym_remove(slot(SUBJECT_SLOT + 2)));
        compile("neighbour_22", "sample.src", slot(SUBJECT_SLOT + 2));
    }
}

/* The child goes on, and the parent waits for it. */
static void go_on_in_child(void)
{
    int status;

    after_recompiling = NULL;
    if (fork() && wait(&status) > 0)
        exit(status != 0);
}

static void leave(void)
{
    exit(0);
}

static void switch_off(void)
{
    require_ok(jitsym_configure("off"));
    leave();
}

/* The later commit makes GDB write to the old place, if it still has a breakpoint there. */
static void overwrite_and_leave(void)
{
    uint8_t zeros[SLOT / 2] = {0};

    require_ok(jitsym_remove(neighbour));
    memcpy(neighbour, zeros, sizeof zeros);
    compile("neighbour_21", "sample.src", slot(slots_used));
    require(memcmp(neighbour, zeros, sizeof zeros) == 0, "untouched memory");
    leave();
}

static void become_true(void)
{
    execlp("true", "true", (char *)NULL);
}

__attribute__((used)) static void (*const endings[])(void) = {go_on_in_child, leave, switch_off,
                                                              overwrite_and_leave, become_true};

/* Each time a little further on, so that the symbols of the time before are wrong for it. */
static void recompile(void)
{
    for (int n = 0; n < recompilations; n++) {
        require_ok(jitsym_remove(neighbour));
        neighbour = slot(SUBJECT_SLOT + 1) + 3 * (n % 4 + first_shift);
        compile(new_name, "sample.src", neighbour);
        require(((long (*)(long, void (*)(void)))neighbour)(n, compile_one_more) == n + 2,
                "the result after recompiling");
        if (after_recompiling)
            after_recompiling();
    }
}

/* Leaves only `subject`, and functions so new that the script may have deferred them all. */
static void evict(void)
{
    compile_more(100);
    require_ok(jitsym_remove_range(arena, (size_t)SUBJECT_SLOT * SLOT));
    require_ok(jitsym_remove_range(neighbour, (size_t)(slot(slots_used - 50) - neighbour)));
}

static void *make_change(void *unused)
{
    uint8_t *place = slot(SUBJECT_SLOT + 1 + (in_background ? 0 : changes_made));

    changes_made++;
    if (strcmp(change, "compile") == 0)
        compile_more(in_background ? 1 : 300);
    if (strcmp(change, "evict") == 0)
        evict();
    if (strcmp(change, "remove") == 0 || strcmp(change, "refill") == 0)
        require_ok(jitsym_remove(place));
    if (strcmp(change, "refill") == 0)
        jit_sample("successor", INNER_LINE, leaf, place);
    if (strcmp(change, "recompile") == 0)
        recompile();
    if (strcmp(change, "slide") == 0)
        slide();
    if (strcmp(change, "relocate") == 0)
        relocate();
    if (strcmp(change, "patch") == 0) {
        jitsym_begin_patch(neighbour, SLOT / 2);
        jitsym_end_patch();
    }
    return unused;
}

static void *keep_changing(void *unused)
{
    for (;; usleep(500))
        make_change(NULL);
    return unused;
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* Replaces `subject` while it runs, as a deoptimisation would. */
static void abandon(void)
{
    require_ok(jitsym_remove(subject_code));
    subject_code += 2;
    compile("subject", "sample.src", subject_code);
    longjmp(outside, 1);
}

static void callee(void)
{
    pthread_t thread;

    return_address = (uintptr_t *)__builtin_frame_address(0) + 1;
    if (strcmp(change, "abandon") == 0 && !changes_made++)
        abandon();
    if (in_thread)
        require(!pthread_create(&thread, NULL, make_change, NULL) && !pthread_join(thread, NULL),
                "a thread");
    else if (!in_background)
        make_change(NULL);
}

static bool has_option(char **argv, const char *option)
{
    while (*argv && strcmp(*argv, option) != 0)
        argv++;
    return *argv;
}

static void create_types(bool has_all)
{
    jitsym_types *types = jitsym_types_create();

    int64 = jitsym_signed_type(types, "int64", 8);
    if (!has_all)
        return;
    jitsym_type *int32 = jitsym_signed_type(types, "int32", 4);
    pair = jitsym_struct_type(types, "Pair", 8);
    jitsym_add_member(pair, "first", int32, 0);
    jitsym_add_member(pair, "second", int32, 4);
    count_type = jitsym_enum_type(types, "Count", int64);
    jitsym_add_enumerator(count_type, "TWO", 2);
}

int main(int argc, char **argv)
{
    pthread_t thread;

    require(argc >= 3, "a change and a number");
    change = argv[1];
    in_thread = has_option(argv, "thread");
    in_background = has_option(argv, "background");
    in_one_file = has_option(argv, "one-file");
    keep_waiting = has_option(argv, "wait");
    arena = jit_map((size_t)MOST_FUNCTIONS * SLOT);
    neighbour = slot(SUBJECT_SLOT + 1);
    create_types(has_option(argv, "types"));
    compile_more((int)strtol(argv[2], NULL, 10));
    if (has_option(argv, "reused")) {
        require_ok(jitsym_remove(slot(SUBJECT_SLOT + 2)));
        compile("newcomer", "other.src", slot(SUBJECT_SLOT + 2));
        require_ok(jitsym_remove(slot(SUBJECT_SLOT + 3)));
        compile("latecomer", "other.src", slot(SUBJECT_SLOT + 3));
    }
    group_size = list_group_size(slot(SUBJECT_SLOT));

    for (char **option = argv; *option; option++)
        require(strcmp(*option, "idler") != 0 || !pthread_create(&thread, NULL, idle, NULL),
                "a thread");
    setvbuf(stdout, NULL, _IOLBF, 0);
    wait_for_debugger();
    require(!in_background || !pthread_create(&thread, NULL, keep_changing, NULL), "a thread");

    subject_code = slot(SUBJECT_SLOT);
    setjmp(outside);
    for (long n = 0; n < 2 || in_background; n++) {
        require(((long (*)(long, void (*)(void)))subject_code)(n, callee) == n + 2, "the result");
        if (in_background)
            usleep(200);
    }
    if (strcmp(change, "refill") == 0)
        require(((jit_function *)slot(SUBJECT_SLOT + 1))(1) == 102, "the successor's result");
    if (strcmp(change, "slide") == 0 || strcmp(change, "patch") == 0)
        require(((long (*)(long, void (*)(void)))neighbour)(1, checkpoint) == 3, "its result");
    checkpoint();
    has_ended = true;
    if (stays_at_end)
        idle(NULL);
    return 0;
}
