#include "format/arch.h"

#include <stddef.h>

const struct jsym_arch *jsym_arch_for_machine(unsigned elf_machine)
{
    static const struct jsym_arch *const known[] = {&jsym_x86_64, &jsym_aarch64, &jsym_riscv64};

    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i]->elf_machine == elf_machine)
            return known[i];
    return NULL;
}
