/* LLVM's libunwind. It searches its FDEs in the order in which they came. */
#ifndef JSYM_UNWIND_LLVM_H
#define JSYM_UNWIND_LLVM_H

#include <stdbool.h>
#include <stdint.h>

/* Weak, so that it brings in no library, and finds a copy that is linked statically. */
#define JSYM_IF_LINKED(symbol) __asm__(symbol) __attribute__((weak, visibility("default")))

void llvm_add_fde(uintptr_t fde) JSYM_IF_LINKED("__unw_add_dynamic_fde");
void llvm_remove_fde(uintptr_t fde) JSYM_IF_LINKED("__unw_remove_dynamic_fde");

static inline bool jsym_has_llvm(void)
{
    return llvm_add_fde && llvm_remove_fde;
}

#endif
