/* Steps a child through changes to __jitSymbolTable, one instruction at a time, and reads the table
 * from outside at each. Prints each different table that it sees: the functions' names in order of
 * address, each with its slot. Run it with JITSYM=symbol-table. */
#include "testsuite/lib/jit.h"

#include <dlfcn.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define BASE ((const char *)0x10000)

/* The first array holds 16, so the second function that is stepped through makes it grow. */
enum { SLOT = 256, FILLERS = 15, FIRST_FILLER = 10, MOST_ENTRIES = 32 };

struct entry {
    const char *name;
    const char *start;
    intptr_t size;
};

struct table {
    const void *next;
    const struct entry *entries;
    uint32_t count;
};

/* A function's name is one letter, and its size is that letter's code. */
static void add(char letter, int slot)
{
    require_ok(jitsym_add((char[]){letter, 0}, BASE + slot * SLOT, (size_t)letter));
}

static void make_changes(void)
{
    mallopt(M_PERTURB, 0x55);
    for (int i = 0; i < FILLERS; i++)
        add('.', FIRST_FILLER + i);
    require(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0, "ptrace");
    raise(SIGSTOP);
    add('a', 0);
    add('b', 1);
    add('c', 2);
    require_ok(jitsym_remove(BASE));
    require_ok(jitsym_move(BASE + 2 * SLOT, BASE));
    add('d', 1);
    require_ok(jitsym_remove_range(BASE, SIZE_MAX / 2));
    add('e', 3);
    _exit(EXIT_SUCCESS);
}

static void peek(pid_t child, void *into, const void *from, size_t size)
{
    require(process_vm_readv(child, &(struct iovec){into, size}, 1,
                             &(struct iovec){(void *)from, size}, 1, 0) == (ssize_t)size,
            "reading through a pointer in the table");
}

/* One character for each slot. */
static void read_table(pid_t child, const void *symbol, char picture[MOST_ENTRIES + 1])
{
    struct entry entries[MOST_ENTRIES];
    const void *pointer;
    struct table table;

    peek(child, &pointer, symbol, sizeof pointer);
    strcpy(picture, "NULL");
    if (!pointer)
        return;
    peek(child, &table, pointer, sizeof table);
    require(!table.next && table.count && table.count <= MOST_ENTRIES, "a sound header");
    peek(child, entries, table.entries, table.count * sizeof *entries);
    snprintf(picture, MOST_ENTRIES + 1, "%*s", FIRST_FILLER + FILLERS, "");
    for (uint32_t i = 0; i < table.count; i++) {
        size_t slot = (size_t)(entries[i].start - BASE) / SLOT;
        char name[2];
        peek(child, name, entries[i].name, sizeof name);
        require(name[0] == entries[i].size && !name[1], "a name that goes with the size");
        require(slot < FIRST_FILLER + FILLERS && picture[slot] == ' ', "one entry for a slot");
        picture[slot] = name[0];
    }
}

int main(void)
{
    const void *symbol = dlsym(RTLD_DEFAULT, "__jitSymbolTable");
    char latest[MOST_ENTRIES + 1] = "";
    char picture[MOST_ENTRIES + 1];
    int status = -1;

    require(symbol != NULL, "finding the exported symbol");
    pid_t child = fork();
    if (child == 0)
        make_changes();
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        ptrace(PTRACE_SETOPTIONS, child, NULL, (void *)PTRACE_O_EXITKILL);
        require(WSTOPSIG(status) == SIGSTOP || WSTOPSIG(status) == SIGTRAP, "a healthy child");
        read_table(child, symbol, picture);
        if (strcmp(picture, latest) != 0)
            printf("[%s]\n", strcpy(latest, picture));
        require(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) == 0, "ptrace");
    }
    return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
