/* GDB has breakpoints of its own, which it sets by name in any file. Two of them land on our words:
 *
 * - One on each JIT's hook. Like all breakpoints it is taken out at a stop and planted again after
 *   it, so overwriting the trap shows whether there has been a stop since.
 * - One on each SystemTap probe named libc:longjmp, during `finish`, a call, `step` and `next`. */
#include "registrar/announce/stops.h"

#include "registrar/announce/descriptor.h"
#include "registrar/core/lock.h"
#include "registrar/symfile/image.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { OVERWRITTEN = 1 }; /* no architecture's trap instruction */

struct jsym_stops jsym_stops;

__attribute__((used, visibility("hidden"))) volatile uint32_t jsym_longjmp_probe;

#define STOP_NAMES "\0__jit_debug_register_code\0__jit_debug_descriptor"

/* A symfile that defines a second hook and descriptor, in fields of its own, so that GDB plants a
 * breakpoint in memory that we may write. It has a section around the hook, since GDB would
 * otherwise complain when gdbserver 13 to 18 fail to take out an overwritten trap. */
static struct stop_file {
    Elf64_Ehdr header;
    Elf64_Shdr sections[5];
    Elf64_Sym symbols[3];
    char names[sizeof STOP_NAMES];
    uint64_t descriptor[3];
    volatile uint32_t hook[8];
} stop_file;

static struct jsym_entry stop_entry;

enum { SYMBOLS = 1, NAMES, HOOK, DESCRIPTOR, SECTIONS };

static void register_stop_file(void)
{
    struct stop_file *file = &stop_file;
    uintptr_t hook = (uintptr_t)file->hook;
    uintptr_t descriptor = (uintptr_t)file->descriptor;

    *file = (struct stop_file){
        .sections = {[SYMBOLS] = {.sh_type = SHT_SYMTAB,
                                  .sh_offset = offsetof(struct stop_file, symbols),
                                  .sh_size = sizeof file->symbols,
                                  .sh_link = NAMES,
                                  .sh_info = 1,
                                  .sh_entsize = sizeof(Elf64_Sym)},
                     [NAMES] = {.sh_type = SHT_STRTAB,
                                .sh_offset = offsetof(struct stop_file, names),
                                .sh_size = sizeof file->names},
                     [HOOK] = {.sh_type = SHT_NOBITS,
                               .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                               .sh_addr = hook,
                               .sh_size = sizeof file->hook},
                     [DESCRIPTOR] = {.sh_type = SHT_NOBITS,
                                     .sh_flags = SHF_ALLOC | SHF_WRITE,
                                     .sh_addr = descriptor,
                                     .sh_size = sizeof file->descriptor}},
        .symbols = {[1] = {1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, HOOK, hook, 0},
                    {1 + sizeof "__jit_debug_register_code", ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
                     0, DESCRIPTOR, descriptor, 0}},
        .names = STOP_NAMES,
        .descriptor = {1}};
    jsym_put_elf_header(&file->header);
    file->header.e_shoff = offsetof(struct stop_file, sections);
    file->header.e_shnum = SECTIONS;
    file->header.e_shstrndx = NAMES;
    stop_entry = (struct jsym_entry){.symfile = file, .size = sizeof *file};
    jsym_descriptor_link(&stop_entry, NULL, true);
}

/* GDB takes the trap out once the file has gone, so a copy without symbols lends the section. */
static void unregister_stop_file(void)
{
    struct stop_file copy = stop_file;
    struct jsym_entry entry = {.symfile = &copy, .size = sizeof copy};

    copy.sections[SYMBOLS].sh_size = sizeof(Elf64_Sym);
    jsym_descriptor_link(&entry, NULL, true);
    jsym_descriptor_unlink(&stop_entry, true);
    jsym_descriptor_unlink(&entry, true);
}

void jsym_end_looking_for_stops(void)
{
    if (stop_entry.symfile)
        unregister_stop_file();
    stop_entry.symfile = NULL;
    jsym_stops.is_gdb = false;
}

static bool longjmp_has_breakpoint(void)
{
    /* A version 3 stapsdt note: the probe's address, that of the .stapsdt.base section, no
     * semaphore, provider, name and no arguments. All probes of a program share one base, by its
     * group name. */
    __asm__(".pushsection .note.stapsdt, \"\", %note\n"
            ".balign 4\n"
            ".4byte 8, 2f - 1f, 3\n"
            ".asciz \"stapsdt\"\n"
            "1: .8byte jsym_longjmp_probe, _.stapsdt.base, 0\n"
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
    return jsym_longjmp_probe;
}

static bool thread_is_stopped(int folder, const char *name)
{
    char text[sizeof(struct dirent)];

    snprintf(text, sizeof text, "%s/stat", name);
    int fd = openat(folder, text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text);
    close(fd);
    const char *name_end = length > 2 ? memrchr(text, ')', (size_t)length - 2) : NULL;
    return name_end && name_end[2] == 't';
}

/* In non-stop mode, breakpoints stay in while any thread runs. */
static bool any_thread_is_stopped(void)
{
    bool found = false;

    jsym_hold_off_cancellation();
    DIR *threads = opendir("/proc/self/task");
    for (const struct dirent *thread; threads && !found && (thread = readdir(threads));)
        found = thread->d_name[0] != '.' && thread_is_stopped(dirfd(threads), thread->d_name);
    if (threads)
        closedir(threads);
    return found;
}

void jsym_look_for_stops(void)
{
    static bool had_command, was_stopped, misses_stops;

    if (!stop_entry.symfile) {
        register_stop_file();
        misses_stops = false;
    }
    bool has_command = longjmp_has_breakpoint();
    uint32_t hook = stop_file.hook[0];
    if (hook)
        stop_file.hook[0] = OVERWRITTEN;
    /* Each command starts from a stop, so this GDB leaves its breakpoints in. */
    misses_stops |= has_command && !had_command && hook == OVERWRITTEN;
    had_command = has_command;

    bool is_stopped = hook && !JSYM_IS_ONLY_THREAD && any_thread_is_stopped();
    jsym_stops.count += hook != OVERWRITTEN || misses_stops || is_stopped || was_stopped;
    was_stopped = is_stopped;
    jsym_stops.were_all_stopped = hook > OVERWRITTEN;
    jsym_stops.is_gdb = hook;
    jsym_stops.is_in_command = has_command || is_stopped;
}
