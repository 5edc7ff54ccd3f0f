/* Registers the functions of a compiled ELF object. Link with libjitsym-object; the pkg-config name
 * is jitsym-object. The rules at the top of <jitsym.h> hold here too. docs/objects.md is the
 * manual. */
#ifndef JITSYM_OBJECT_H
#define JITSYM_OBJECT_H

#include <jitsym/group.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Registers every function symbol in an executable section, with its lines and unwind rules, or
 * else nothing. The section headers hold the load addresses. The image may be unaligned, and may be
 * freed on return. Call it before the code first runs. The limits are those of a group, and
 * JITSYM_MAX_TOTAL_NAMES. It loads libdwarf and the decompressors when it first needs them, so like
 * dlopen it can deadlock if called from a dl_iterate_phdr callback.
 *
 * The object must be for this process's architecture, x86-64 or AArch64. Pass a relocatable one
 * (RELA or CREL) as the compiler wrote it; a linked one must be at its link addresses. A symbol of
 * size 0 extends to the next, and a global name wins over its aliases. A symbol with no type counts
 * where no function covers the code. jitsym reads DWARF 4 and 5, .eh_frame and .debug_frame, but no
 * .dwo files. Compressed sections need libz.so.1 or libzstd.so.1.
 *
 * For the "unwind" output, a function with handlers needs its data sections loaded and relocated,
 * since they hold the personality routine's address. If that or the LSDA has no address yet, or the
 * function has DW_CFA_GNU_args_size, register its .eh_frame yourself, as LLVM's JITs do.
 *
 * Debuggers get a copy of the whole object, in place of jitsym's symfiles, if it has:
 * - inlined calls, variables (a data symbol is enough), types or function aliases
 * - rules with DWARF expressions, signed return addresses or over 1024 bytes of CIE instructions
 * - compressed debug sections whose library is missing
 *
 * The errors include:
 *
 *     JITSYM_ERROR_FOREIGN_OBJECT  another machine, class or byte order
 *     JITSYM_ERROR_NULL_ADDRESS    a function's section has no load address
 *     JITSYM_ERROR_BAD_OBJECT      a symbol or relocation outside its section, an unknown
 *                                  relocation type, or overlapping functions */
JITSYM_API jitsym_status jitsym_add_object(const void *image, size_t size);

/* Debuggers never get the object itself, so that thousands of objects stay fast to debug. They see
 * global variables and aliases, but no parameters or local variables.
 *
 * - A function has no unwind rules if they are of a kind that needs the whole object (see above).
 * - Compressed sections whose library is missing give no lines.
 * - Name an inlined operator, constructor or template (and with GCC, a static function) without its
 *   parameters in a breakpoint. jitsym mangles it anew that way, so that GDB can find it.
 * - With no lexical blocks, GDB stops only at the first of a function's copies of a line.
 * - An inlined lambda needs a line breakpoint, and `break f` also stops in GCC's f.cold.
 * - In an extern "C" function, GDB may need `set language c++` for ns::variable.
 * - A global variable has no source line, and a Rust name keeps its hash.
 *
 * Global variables, aliases and types go into a *supplement*, a file with no code. So GDB may show
 * another object's variable of the same name, and does not find a function's static variable.
 * Each file slows the debugger, so past 256 supplements, 64 at a time share one file. For those:
 *
 * - A debugger finds a variable by name but not by address, so `info symbol` and
 *   `set print object` do not work.
 * - Without the script, or when it cannot defer, a running GDB may lack the variables of the newest
 *   63 objects. It gets them with the first code that is added after a stop, or that has a
 *   breakpoint.
 * - A debugger that has read the file shows a removed object's variables until all 64 are gone,
 *   even in place of new ones with the same names.
 *
 * A supplement stays a file of its own if it has a function alias or a thread-local variable, is
 * over 4 MB, comes from a linked object, or is in the minimal build. Thousands of those are slower
 * than LLVM's listener. */
#define JITSYM_OBJECT_LINES_ONLY 1u

typedef struct jitsym_object_options {
    size_t struct_size; /* sizeof(jitsym_object_options) */
    unsigned flags;     /* 0 or JITSYM_OBJECT_LINES_ONLY */
    /* For a relocatable object: where each section is loaded, by its index in the section table.
     * For a NULL entry, and past the count, the section's header says. */
    const void *const *section_addresses;
    size_t section_count;
} jitsym_object_options;

/* The same, with choices. `options` and `id` may be NULL. The object is a group, whose id is 0 if
 * there was nothing to record. */
JITSYM_API jitsym_status jitsym_add_object_with(const void *image, size_t size,
                                                const jitsym_object_options *options,
                                                jitsym_group_id *id);

/* Frees all of the object's functions: another name for jitsym_remove_group. After
 * jitsym_add_object, jitsym_group_at gives the id. For an object with variables but no function,
 * keep the id from jitsym_add_object_with. */
JITSYM_API jitsym_status jitsym_remove_object(jitsym_group_id id);

#ifdef __cplusplus
}
#endif

#endif
