/* During those commands, and `step` and `next`, GDB keeps a breakpoint on each SystemTap probe
 * named libc:longjmp. Ours is at a word of data, which is thus nonzero for just that long. A probe,
 * unlike a symbol, survives strip. A stub that keeps breakpoints out of memory leaves the word at
 * zero. */
#include "registrar/debugger/gdb_command.h"

#include <stdlib.h>

enum { SEEN = 1 }; /* no architecture's trap instruction */

__attribute__((used, visibility("hidden"))) volatile uint32_t jsym_command_sentinel;

bool jsym_may_watch_gdb_commands(void)
{
    return !getenv("RUNNING_UNDER_RR");
}

uint64_t jsym_number_gdb_command(void)
{
    static uint64_t commands;

    /* A version 3 stapsdt note: the probe's address, that of the .stapsdt.base section, no
     * semaphore, provider, name and no arguments. All probes of a program share one base, by its
     * group name. */
    __asm__(".pushsection .note.stapsdt, \"\", %note\n"
            ".balign 4\n"
            ".4byte 8, 2f - 1f, 3\n"
            ".asciz \"stapsdt\"\n"
            "1: .8byte jsym_command_sentinel, _.stapsdt.base, 0\n"
            ".asciz \"libc\", \"longjmp\", \"\"\n"
            "2: .balign 4\n"
            ".popsection\n"
            ".ifndef _.stapsdt.base\n"
            ".pushsection .stapsdt.base, \"aG\", %progbits, .stapsdt.base, comdat\n"
            ".weak _.stapsdt.base\n"
            ".hidden _.stapsdt.base\n"
            "_.stapsdt.base: .space 1\n"
            ".popsection\n"
            ".endif");

    /* GDB plants the trap afresh for each command, and writes zero back when it ends. */
    if (jsym_command_sentinel != SEEN) {
        jsym_command_sentinel = SEEN;
        commands++;
    }
    return commands;
}
