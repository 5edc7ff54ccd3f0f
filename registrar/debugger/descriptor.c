#include "registrar/debugger/descriptor.h"

#include <stdatomic.h>
#include <stddef.h>

enum action { NO_ACTION, REGISTER, UNREGISTER };

struct descriptor {
    uint32_t version;
    uint32_t action;
    struct jsym_entry *relevant;
    struct jsym_entry *first;
};

/* Weak, so that we link beside another JIT that defines these and then share its list. No public
 * header declares them: a copy relocation in the executable would hide other JITs from GDB. */
#define DEBUGGER_SYMBOL __attribute__((weak, used, visibility("default")))

DEBUGGER_SYMBOL struct descriptor __jit_debug_descriptor = {.version = 1};

DEBUGGER_SYMBOL __attribute__((noinline)) void __jit_debug_register_code(void);

void __jit_debug_register_code(void)
{
    /* Keeps the call, and keeps a linker from folding this into another empty function. */
    __asm__ volatile("" : : "r"(&__jit_debug_descriptor) : "memory");
}

const void *jsym_descriptor_address(void)
{
    return &__jit_debug_descriptor;
}

const uint8_t *jsym_descriptor_hook(void)
{
    return (const uint8_t *)(uintptr_t)__jit_debug_register_code;
}

/* The store that changes what a debugger finds on the list comes last, right before the hook. One
 * that attaches between the two learns of the change twice, so the gap is kept that small. */
static void change_list(struct jsym_entry **link, struct jsym_entry *value, enum action action,
                        struct jsym_entry *relevant)
{
    if (action != NO_ACTION) {
        __jit_debug_descriptor.action = action;
        __jit_debug_descriptor.relevant = relevant;
    }
    atomic_signal_fence(memory_order_seq_cst);
    *link = value;
    atomic_signal_fence(memory_order_seq_cst);
    if (action != NO_ACTION) {
        __jit_debug_register_code();
        __jit_debug_descriptor.action = NO_ACTION;
        __jit_debug_descriptor.relevant = NULL;
    }
}

static struct jsym_entry **link_behind(struct jsym_entry *entry)
{
    return entry ? &entry->next : &__jit_debug_descriptor.first;
}

void jsym_descriptor_link(struct jsym_entry *entry, struct jsym_entry *after, bool tell)
{
    entry->previous = after;
    entry->next = *link_behind(after);
    if (entry->next)
        entry->next->previous = entry;
    change_list(link_behind(after), entry, tell ? REGISTER : NO_ACTION, entry);
}

void jsym_descriptor_unlink(struct jsym_entry *entry, bool tell)
{
    if (entry->next)
        entry->next->previous = entry->previous;
    change_list(link_behind(entry->previous), entry->next, tell ? UNREGISTER : NO_ACTION, entry);
}

void jsym_descriptor_unlink_as(struct jsym_entry *entry, const void *symfile)
{
    struct jsym_entry *unused;

    jsym_descriptor_unlink(entry, false);
    entry->symfile = symfile;
    change_list(&unused, NULL, UNREGISTER, entry);
}
