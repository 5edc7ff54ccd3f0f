/* exit runs a module's exit handlers before its destructors. dlclose runs them after those that
 * have no priority, and before those that have one. */
#include "registrar/core/module.h"

#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A fully static program has none. */
extern const Elf64_Dyn jsym_dynamic_section[] __asm__("_DYNAMIC")
    __attribute__((weak, visibility("hidden")));

static atomic_bool exit_handler_has_run;
static bool is_unloading;

bool jsym_module_can_be_unloaded(void)
{
    const Elf64_Dyn *entry = jsym_dynamic_section;

    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG ||
            (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODELETE))
            return false;
    return entry != NULL;
}

static void note_exit(void)
{
    exit_handler_has_run = true;
}

void jsym_module_watch_for_exit(void)
{
    static bool is_watching;

    if (!is_watching && jsym_module_can_be_unloaded())
        is_watching = atexit(note_exit) == 0;
}

__attribute__((destructor)) static void tell_exit_from_unloading(void)
{
    is_unloading = !exit_handler_has_run && jsym_module_can_be_unloaded();
}

bool jsym_module_is_unloading(void)
{
    return is_unloading;
}
