/* Single-steps itself through the library, with the processor's trap flag. After each instruction
 * it checks that the debugger's list is well formed and has every function whose call has returned.
 *
 * Usage: interrupted OPERATION [sample]
 * With "sample" it also waits for a debugger at some instructions. There it prints "ready", then
 * the functions as "name address address" and an empty line, and reads one line. */
#include "testsuite/lib/early_merges.h"
#include "testsuite/lib/jit.h"
#include "testsuite/lib/jit_list.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

enum { SLOT_SIZE = 8, SLOT_COUNT = 64, FUNCTION_COUNT = 48, LONGEST_LIST = 1000 };
enum { TRAP_FLAG = 0x100 };

static uint8_t *region;

/* A function that is being moved may be at either address. */
static struct expectation {
    char name[16];
    uint8_t *address;
    uint8_t *other_address;
} expected[SLOT_COUNT];

static volatile sig_atomic_t stepping;
static unsigned long steps;
static unsigned long bad_steps;
static unsigned long list_changes;
static bool sampling;

static void note_symbol(const Elf64_Sym *symbol, const char *name, bool *found)
{
    if (!symbol->st_shndx || name[0] != 'f')
        return;
    unsigned long number = strtoul(name + 1, NULL, 10);
    if (number < SLOT_COUNT && (symbol->st_value == (uintptr_t)expected[number].address ||
                                symbol->st_value == (uintptr_t)expected[number].other_address))
        found[number] = true;
}

/* `digest` changes when the list's entries or symbols do. */
static bool list_is_complete(uint64_t *digest)
{
    bool found[SLOT_COUNT] = {0};
    struct symbol_table table;
    size_t length = 0;

    for (const struct list_entry *entry = list_first(); entry; entry = entry->next) {
        if (++length > LONGEST_LIST)
            return false;
        *digest = *digest * 31 + (uintptr_t)entry;
        if (!list_is_described(entry))
            continue;
        if (!list_symbols(entry, &table))
            return false;
        for (const Elf64_Sym *symbol = table.symbols; table.count--; symbol++) {
            note_symbol(symbol, table.names + symbol->st_name, found);
            *digest = *digest * 31 + symbol->st_shndx;
        }
    }
    for (int i = 0; i < SLOT_COUNT; i++)
        if (expected[i].address && !found[i])
            return false;
    return true;
}

/* The library may have been stopped inside malloc, so this uses no stream. */
static void print_line(const char *text)
{
    require(write(STDOUT_FILENO, text, strlen(text)) >= 0 && write(STDOUT_FILENO, "\n", 1) == 1,
            "write");
}

static void offer_sample(void)
{
    char text[64];

    print_line("ready");
    for (int i = 0; i < SLOT_COUNT; i++) {
        if (!expected[i].address)
            continue;
        snprintf(text, sizeof text, "f%d %p %p", i, (void *)expected[i].address,
                 (void *)expected[i].other_address);
        print_line(text);
    }
    print_line("");
    require(read(STDIN_FILENO, text, 1) == 1, "a line of input");
}

static void on_step(int number, siginfo_t *info, void *context)
{
    static uint64_t previous_digest;
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    uint64_t digest = 0;

    (void)number;
    (void)info;
    *flags = stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    bad_steps += !list_is_complete(&digest);
    if (steps++ && digest != previous_digest) {
        /* The first changes, and then ever fewer of a long run such as a merge's. */
        list_changes++;
        if (sampling && (list_changes <= 3 || list_changes % 13 == 0))
            offer_sample();
    }
    previous_digest = digest;
}

static void start_stepping(void)
{
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};

    require(sigaction(SIGTRAP, &action, NULL) == 0, "sigaction");
    stepping = true;
    raise(SIGTRAP);
}

static uint8_t *slot(int number)
{
    return region + number * SLOT_SIZE;
}

static void add_function(int number)
{
    struct expectation *function = &expected[number];
    struct code code;

    snprintf(function->name, sizeof function->name, "f%d", number);
    code_begin(&code, function->name);
    code_line(&code, "other.src", 2);
    EMIT(&code, "\x48\x89\xf8\xc3"); /* mov rax, rdi; ret */
    code_install(&code, slot(number));
    function->other_address = slot(number);
    function->address = slot(number);
}

static void remove_function(int number)
{
    expected[number].address = NULL;
    require_ok(jitsym_remove(slot(number)));
}

static void move_function(int number, uint8_t *to)
{
    expected[number].other_address = memmove(to, slot(number), FILLER_SIZE);
    require_ok(jitsym_move(slot(number), to));
    expected[number].address = to;
}

static void merge(void)
{
    start_stepping();
    add_function(FUNCTION_COUNT);
    require(list_group_size(slot(FUNCTION_COUNT - 1)) > 1, "a merge");
}

/* The first refill rewrites the symfile with spare room, which the second then uses. */
static void append(void)
{
    remove_function(3);
    remove_function(5);
    add_function(3);
    const uint8_t *before = list_find(slot(3))->symfile;
    start_stepping();
    add_function(5);
    require(list_find(slot(5))->symfile == before, "an append in place");
}

static void refill(void)
{
    remove_function(3);
    start_stepping();
    add_function(3);
}

static void remove_some(void)
{
    start_stepping();
    remove_function(3);
    remove_function(FUNCTION_COUNT - 1);
}

static void remove_range(void)
{
    for (int i = 4; i < 28; i++)
        expected[i].address = NULL;
    start_stepping();
    require_ok(jitsym_remove_range(slot(4), 24 * SLOT_SIZE));
}

static void move_out(void)
{
    start_stepping();
    move_function(3, slot(SLOT_COUNT - 1));
}

static void move_into_hole(void)
{
    remove_function(20);
    start_stepping();
    move_function(3, slot(20));
}

/* The copy has wrecked the old code and may not run yet, so only the neighbours have to be there.
 */
static void move_overlapping(void)
{
    expected[3].address = NULL;
    start_stepping();
    move_function(3, slot(3) + 1);
}

/* The control: it forgets a function and still expects it. */
static void lose_function(void)
{
    start_stepping();
    require_ok(jitsym_remove(slot(3)));
}

static const struct operation {
    const char *name;
    void (*run)(void);
} operations[] = {{"merge", merge},
                  {"refill", refill},
                  {"append", append},
                  {"remove", remove_some},
                  {"remove-range", remove_range},
                  {"move-out", move_out},
                  {"move-into-hole", move_into_hole},
                  {"move-overlapping", move_overlapping},
                  {"lose-function", lose_function}};

int main(int argc, char **argv)
{
    require(argc > 1, "an operation");
    sampling = argc > 2;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    merge_early();
    region = jit_map(JIT_PAGE);
    for (int i = 0; i < FUNCTION_COUNT; i++)
        add_function(i);

    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        if (strcmp(argv[1], operations[i].name) == 0)
            operations[i].run();
    stepping = false;
    printf("%lu instructions, %lu changes, %lu bad\n", steps, list_changes, bad_steps);
    return 0;
}
