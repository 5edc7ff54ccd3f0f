/* During those commands, and `step` and `next`, GDB keeps a breakpoint on each SystemTap probe
 * named libc:longjmp. Ours is at a word of data, which is thus nonzero for just that long. A probe,
 * unlike a symbol, survives strip. A stub that keeps breakpoints out of memory leaves the word at
 * zero.
 *
 * A second probe tells one command from the next: we overwrite its trap. That cannot be the same
 * word, since gdbserver does not put back what was under a trap that has been overwritten. */
#include "registrar/debugger/gdb_command.h"

#include <stdlib.h>

enum { SEEN = 1 }; /* no architecture's trap instruction */

__attribute__((used, visibility("hidden"))) volatile uint32_t jsym_command_sentinel;
__attribute__((used, visibility("hidden"))) volatile uint32_t jsym_command_mark;

bool jsym_may_watch_gdb_commands(void)
{
    return !getenv("RUNNING_UNDER_RR");
}

uint64_t jsym_number_gdb_command(void)
{
    static uint64_t commands;

    /* Version 3 stapsdt notes: the probe's address, that of the .stapsdt.base section, no
     * semaphore, provider, name and no arguments. All probes of a program share one base, by its
     * group name. */
    __asm__(".pushsection .note.stapsdt, \"\", %note\n"
            ".irp word, jsym_command_sentinel, jsym_command_mark\n"
            ".balign 4\n"
            ".4byte 8, 2f - 1f, 3\n"
            ".asciz \"stapsdt\"\n"
            "1: .8byte \\word, _.stapsdt.base, 0\n"
            ".asciz \"libc\", \"longjmp\", \"\"\n"
            "2: .balign 4\n"
            ".endr\n"
            ".popsection\n"
            ".ifndef _.stapsdt.base\n"
            ".pushsection .stapsdt.base, \"aG\", %progbits, .stapsdt.base, comdat\n"
            ".weak _.stapsdt.base\n"
            ".hidden _.stapsdt.base\n"
            "_.stapsdt.base: .space 1\n"
            ".popsection\n"
            ".endif");

    /* GDB plants the trap afresh for each command. */
    if (jsym_command_mark != SEEN) {
        jsym_command_mark = SEEN;
        commands++;
    }
    return commands;
}
