/* jitsym_backtrace through guest frames, in the way that the argument names. */
#include "vm.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static jitsym_interpreter *interpreter;

struct names {
    char text[32]; /* each guest's name and last digit of its line */
    size_t length;
};

static int note_guest(void *data, const jitsym_stack_frame *frame)
{
    struct names *names = data;

    if (frame->kind == JITSYM_FRAME_INTERPRETED && names->length + 2 < sizeof names->text) {
        require(!frame->pc && frame->file && !strcmp(frame->file, "app.lua"), "a whole frame");
        names->text[names->length++] = *frame->name;
        names->text[names->length++] = (char)('0' + frame->line % 10);
    }
    return 0;
}

static struct names guests_at(const void *context)
{
    struct names names = {0};

    require_ok(jitsym_backtrace(context, note_guest, &names));
    return names;
}

/* Runs a guest for each of two letters in one frame's memory, and the rest in a new activation. */
OWN_FRAME static void run(const char *letters, const struct guest *outer, void (*action)(void))
{
    struct guest first = {letters, "app.lua", 1, outer}, second;
    jitsym_activation activation;

    JITSYM_BEGIN_ACTIVATION(&activation, interpreter, outer);
    jitsym_set_guest_frame(&activation, &first);
    for (uint32_t i = 1; i <= 2; i++) {
        second = (struct guest){letters + i, "app.lua", 1 + i, &first};
        jitsym_set_guest_frame(&activation, &second);
        if (i == 2 && letters[3])
            run(letters + 3, &second, action);
        else if (action)
            action();
        jitsym_set_guest_frame(&activation, &first);
    }
    jitsym_end_activation(&activation);
}

/* A signal after every instruction ------------------------------------------------------------- */

static char history[1024];
static struct names latest = {.text = "?"};

static void on_trap(int number, siginfo_t *info, void *context)
{
    struct names names = guests_at(context);

    (void)number, (void)info;
    require(!strcmp(names.text, guests_at(NULL).text), "the same from within the handler");
    if (strcmp(names.text, latest.text) != 0) {
        size_t length = strlen(history);
        (void)snprintf(history + length, sizeof history - length, "(%s)", names.text);
    }
    latest = names;
}

OWN_FRAME static void flip_trap_flag(void)
{
#ifdef __x86_64__
    __asm__ volatile("pushf; .cfi_adjust_cfa_offset 8; xorl $0x100, (%%rsp);"
                     "popf; .cfi_adjust_cfa_offset -8" ::
                         : "memory", "cc");
#endif
}

static void test_stepping(void)
{
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};

    require(!sigaction(SIGTRAP, &action, NULL), "sigaction");
    flip_trap_flag();
    run("abcdef", NULL, NULL);
    run("ghi", NULL, NULL);
    flip_trap_flag();
    puts(history);
}

/* Threads -------------------------------------------------------------------------------------- */

static _Thread_local char own_letter;
static atomic_long checks;

static void check_own_guests(void)
{
    struct names names = guests_at(NULL);

    require(names.length == 4 && names.text[0] == own_letter && names.text[2] == own_letter,
            "this thread's guests");
    checks++;
}

static void *run_often(void *letters)
{
    own_letter = *(const char *)letters;
    for (int i = 0; i < 500; i++) {
        run(letters, NULL, check_own_guests);
        jitsym_release_interpreter(describe(&guest_layout));
    }
    return NULL;
}

static void test_threads(void)
{
    static char letters[][4] = {"aaa", "bbb", "ccc", "ddd"};
    pthread_t threads[4];

    for (int i = 0; i < 4; i++)
        require(!pthread_create(&threads[i], NULL, run_often, letters[i]), "a thread");
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    printf("%ld checks\n", (long)checks);
}

/* Limits --------------------------------------------------------------------------------------- */

static int count_down(void *left, const jitsym_stack_frame *frame)
{
    (void)frame;
    return --*(long *)left == 0;
}

static void walk_endless(int64_t name, long most)
{
    const jitsym_guest_layout layout = {.struct_size = sizeof layout,
                                        .name = EXPRESSION({JITSYM_OP_CONSTANT, name}),
                                        .caller = EXPRESSION({JITSYM_OP_GUEST_FRAME, 1})};
    jitsym_interpreter *endless = describe(&layout);
    jitsym_activation activation;
    long left = most;

    JITSYM_BEGIN_ACTIVATION(&activation, endless, NULL);
    jitsym_set_guest_frame(&activation, (void *)1);
    jitsym_status status = jitsym_backtrace(NULL, count_down, &left);
    jitsym_end_activation(&activation);
    jitsym_release_interpreter(endless);
    printf("%ld: %s\n", most - left, jitsym_strerror(status));
}

static void test_endless(void)
{
    walk_endless((intptr_t) "f", 3);
    walk_endless((intptr_t) "f", 2L * JITSYM_MAX_FRAMES);
    walk_endless(0, 3);
}

static _Alignas(4096) char painted[1 << 18];
static uintptr_t stack_used;

static void *run_measured(void *unused)
{
    const struct guest guest = {"f", "app.lua", 3, NULL};
    const char *lowest = painted;
    jitsym_activation activation;

    JITSYM_BEGIN_ACTIVATION(&activation, interpreter, NULL);
    jitsym_set_guest_frame(&activation, &guest);
    require_ok(jitsym_print_backtrace(NULL, fileno(stdout)));
    jitsym_end_activation(&activation);
    while (!*lowest)
        lowest++;
    stack_used = (uintptr_t)&activation - (uintptr_t)lowest;
    return unused;
}

static void test_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    require(!pthread_attr_init(&attributes) &&
                !pthread_attr_setstack(&attributes, painted, sizeof painted) &&
                !pthread_create(&thread, &attributes, run_measured, NULL) &&
                !pthread_join(thread, NULL),
            "a thread");
    printf("%lu bytes\n", (unsigned long)stack_used);
}

/* Bad layouts ---------------------------------------------------------------------------------- */

static void expect(jitsym_status expected, const jitsym_guest_layout *layout)
{
    jitsym_interpreter *made = interpreter;

    require(jitsym_describe_interpreter(layout, &made) == expected, jitsym_strerror(expected));
    require(!made == (expected != JITSYM_OK), "an interpreter only on success");
    jitsym_release_interpreter(made);
    checks++;
}

static void test_layouts(void)
{
    const jitsym_guest_expression bad[] = {
        {NULL, 1},
        EXPRESSION({JITSYM_OP_REGISTER, 0}),
        EXPRESSION({JITSYM_OP_CFA, 0}),
        EXPRESSION({JITSYM_OP_LOAD, 8}),
        EXPRESSION({JITSYM_OP_GUEST_FRAME, 0}, {JITSYM_OP_LOAD, 3}),
        EXPRESSION({JITSYM_OP_GUEST_FRAME, 0}, {JITSYM_OP_LOAD, 0}),
        EXPRESSION({JITSYM_OP_GUEST_FRAME, 0}, {JITSYM_OP_LOAD, 16}),
        EXPRESSION({JITSYM_OP_GUEST_FRAME, 0}, {JITSYM_OP_ADD, 0}),
        EXPRESSION({JITSYM_OP_GUEST_FRAME, 0}, {JITSYM_OP_CONSTANT, 0}),
        EXPRESSION({JITSYM_OP_GUEST_FRAME, 0}, {JITSYM_OP_CONSTANT, 0}, {JITSYM_OP_ADD, 1}),
        EXPRESSION({JITSYM_OP_GUEST_FRAME, 0}, {JITSYM_OP_CONSTANT, 0}, {15, 0}),
    };
    jitsym_operation longest[JITSYM_MAX_OPERATIONS] = {{JITSYM_OP_GUEST_FRAME, 0}};
    struct {
        jitsym_guest_layout layout;
        size_t later_field;
    } given = {guest_layout, 0};
    jitsym_guest_layout *layout = &given.layout;
    jitsym_guest_expression *fields[] = {&layout->name, &layout->caller,      &layout->file,
                                         &layout->line, &layout->name_length, &layout->file_length};

    for (size_t i = 1; i < JITSYM_MAX_OPERATIONS; i++)
        longest[i] = (jitsym_operation){JITSYM_OP_LOAD, 8};
    for (size_t field = 0; field < sizeof fields / sizeof *fields; field++) {
        for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
            *fields[field] = bad[i];
            expect(JITSYM_ERROR_BAD_EXPRESSION, layout);
        }
        *fields[field] = (jitsym_guest_expression){longest, 0};
        expect(field < 2 ? JITSYM_ERROR_BAD_EXPRESSION : JITSYM_OK, layout);
        fields[field]->count = JITSYM_MAX_OPERATIONS + 1;
        expect(JITSYM_ERROR_OUT_OF_RANGE, layout);
        fields[field]->count = JITSYM_MAX_OPERATIONS;
        expect(JITSYM_OK, layout);
    }
    layout->struct_size = sizeof given;
    expect(JITSYM_OK, layout);
    given.later_field = 1;
    expect(JITSYM_ERROR_INVALID_ARGUMENT, layout);
    layout->struct_size = sizeof *layout - 1;
    expect(JITSYM_ERROR_INVALID_ARGUMENT, layout);
    expect(JITSYM_ERROR_INVALID_ARGUMENT, NULL);
    require(jitsym_describe_interpreter(&guest_layout, NULL) == JITSYM_ERROR_INVALID_ARGUMENT,
            "no place for the result");
    printf("%ld checks\n", (long)checks);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {{"stepping", test_stepping},
                 {"threads", test_threads},
                 {"endless", test_endless},
                 {"stack", test_stack},
                 {"layouts", test_layouts}};

    require(argc >= 2, "an argument");
    require_ok(jitsym_enable_lookup());
    if (argc == 2)
        interpreter = describe(&guest_layout);
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++)
        if (!strcmp(argv[1], tests[i].name))
            tests[i].run();
    return 0;
}
