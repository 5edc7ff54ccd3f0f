/* A backtrace from an address outside the program, in a process that seems to have no vDSO. */
#include <elf.h>
#include <errno.h>
#include <jitsym/backtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static int go_on(void *data, const jitsym_stack_frame *frame)
{
    return data == frame;
}

static void walk(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    errno = EDOM;
    jitsym_backtrace(context, go_on, NULL);
    puts(errno == EDOM ? "kept" : "changed");
    exit(EXIT_SUCCESS);
}

int main(int argc, char **argv, char **environment)
{
    void (*volatile nowhere)(void) = (void (*)(void))16;

    (void)argc, (void)argv;
    while (*environment++)
        continue;
    for (Elf64_auxv_t *entry = (Elf64_auxv_t *)environment; entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_SYSINFO_EHDR)
            entry->a_type = AT_IGNORE;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = walk, .sa_flags = SA_SIGINFO}, NULL);
    if (jitsym_enable_lookup() == JITSYM_OK)
        nowhere();
    return EXIT_FAILURE;
}
