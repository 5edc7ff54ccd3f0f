/* Include this in any file of a program to make GDB load jitsym's script with that program. A
 * client of the shared library has no need to.
 *
 * JITSYM_GDB_SCRIPT is the script's absolute path, as one string literal. The installed copy of
 * this header has a default for it; without one, the header does nothing.
 *
 * GDB prints a warning where that file is missing, or is outside its `auto-load safe-path`. So
 * leave this out of programs that go to other machines. `strip` removes it too.
 */
#ifndef JITSYM_AUTOLOAD_H
#define JITSYM_AUTOLOAD_H

#if defined JITSYM_GDB_SCRIPT && !defined __ASSEMBLER__
#define JITSYM_QUOTED_(text) #text
#define JITSYM_ASCIZ_(string) ".asciz " JITSYM_QUOTED_(string) "\n"

/* An entry of kind 1 names a Python file. The linker keeps one of equal entries. */
__asm__(".pushsection .debug_gdb_scripts, \"MS\", %progbits, 1\n"
        ".byte 1\n" JITSYM_ASCIZ_(JITSYM_GDB_SCRIPT) ".popsection");
#endif

#endif
