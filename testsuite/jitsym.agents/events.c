/* events: sends Intel's events to the collector, and prints what the collector's jitsym then has.
 * The program has a copy of jitsym of its own, whose vtune output may load that collector too. */
#include "testsuite/lib/jit.h"

#include <dlfcn.h>
#include <errno.h>
#include <jitsym/listener.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SHUTDOWN = 2, LOAD = 13, UNLOAD = 14, LOAD_V2 = 21, LOAD_V3 = 22, UNKNOWN_EVENT = 99 };

struct method {
    unsigned id;
    const char *name;
    const void *code;
    unsigned size, row_count;
    const unsigned *rows;
    const char *strings[3]; /* V1: a number, class, file. V2 and V3: class, file, module */
    unsigned architecture;
};

static const uint8_t body[] = {0x53, 0x90, 0x5b, 0xc3}; /* push rbx; nop; pop rbx; ret */
static void *collector;
static uint8_t *arena;

#define COLLECTORS(function) ((__typeof__(function) *)dlsym(collector, #function))

unsigned Initialize(void);
unsigned NotifyEvent(unsigned event, void *data);

static void print_line(void *context, const jitsym_line_row *row)
{
    (void)context;
    printf(" %u=%s:%u", row->offset, row->line ? row->file : "", row->line);
}

static void print_rule(void *context, const jitsym_rule_row *row)
{
    (void)context;
    if (row->kind == JITSYM_RULE_CFA)
        printf(" cfa%+d", row->value);
    else if (row->kind == JITSYM_RULE_UNDEFINED)
        printf(" outermost");
}

static void print_function(void *context, const jitsym_function *function)
{
    printf(" %s", COLLECTORS(jitsym_function_name)(function));
    COLLECTORS(jitsym_function_lines)(function, print_line, context);
    COLLECTORS(jitsym_function_rules)(function, print_rule, context);
    putchar(';');
}

static void show(const char *title)
{
    printf("%s:", title);
    require_ok(COLLECTORS(jitsym_for_each)(NULL, SIZE_MAX, print_function, NULL));
    putchar('\n');
}

static unsigned notify(unsigned event, void *data)
{
    unsigned (*notify_event)(unsigned, void *) = COLLECTORS(NotifyEvent);

    errno = EDOM;
    unsigned result = notify_event(event, data);
    require(errno == EDOM, "errno is kept");
    return result;
}

static struct method method_at(size_t offset, unsigned id, const char *name)
{
    return (struct method){.id = id, .name = name, .code = arena + offset, .size = sizeof body};
}

static void load(unsigned event, struct method method)
{
    require(notify(event, &method), "a load");
}

static void unload(unsigned id)
{
    require(notify(UNLOAD, &id), "an unload");
}

static void send_versions(void)
{
    static const unsigned events[] = {LOAD, LOAD_V2, LOAD_V3}, rows[] = {1, 10, 3, 20};

    for (size_t i = 0; i < sizeof events / sizeof *events; i++) {
        struct method method = method_at(0, 1, "method");
        method.rows = rows;
        method.row_count = 2;
        method.strings[events[i] == LOAD] = "Class";
        method.strings[1 + (events[i] == LOAD)] = "a.src";
        load(events[i], method);
        show("version");
    }
}

static void send_lives(void)
{
    load(LOAD, method_at(0, 2, "hot"));
    load(LOAD, method_at(8, 2, "cold"));
    load(LOAD, method_at(16, 2, "colder"));
    show("pieces");
    load(LOAD, method_at(8, 3, "newer"));
    unload(1);
    unload(2);
    show("unloaded");
    unload(3);
}

static void send_php(void)
{
    load(LOAD, method_at(0, 6, "TRACE-1$f$2"));
    load(LOAD, method_at(8, 7, "jit$$trace_exit_0"));
    show("PHP");
    unload(6);
    unload(7);
}

static void send_bad_input(void)
{
    static const unsigned rows[] = {2, 10, 1, 20, 1000, 30, 2000, 40};
    struct method method = method_at(0, 4, NULL);

    require(!notify(LOAD, &method), "a method with no name is refused");
    require(!notify(UNKNOWN_EVENT, &method), "an unknown event is refused");
    method = method_at(0, 4, "disordered");
    method.rows = rows;
    method.row_count = 4;
    method.strings[2] = "a.src";
    load(LOAD, method);
    require(!mprotect(arena + JIT_PAGE, JIT_PAGE, PROT_NONE), "mprotect");
    load(LOAD, method_at(JIT_PAGE - 1, 5, "unreadable"));
    notify(SHUTDOWN, NULL);
    show("bad input");
}

int main(void)
{
    collector = dlopen(getenv("INTEL_JIT_PROFILER64"), RTLD_LAZY);
    require(collector, "loading the collector");
    require(COLLECTORS(Initialize)() == 1, "the mode is sampling");
    arena = jit_map(2 * JIT_PAGE);
    for (size_t offset = 0; offset < JIT_PAGE; offset += sizeof body)
        memcpy(arena + offset, body, sizeof body);

    require_ok(jitsym_configure("gdb,vtune"));
    require_ok(jitsym_add("own", arena + 64, sizeof body));
    load(LOAD, method_at(0, 1, "plain"));
    show("first");
    send_versions();
    send_lives();
    send_php();
    send_bad_input();
    return 0;
}
