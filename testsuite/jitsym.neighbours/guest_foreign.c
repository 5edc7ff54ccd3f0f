/* A guest that defines the debugger's symbols itself, and edits the list as most JITs do. */
#include "testsuite/jitsym.neighbours/foreign_jit.h"
#include "testsuite/jitsym.neighbours/guest.h"
#include "testsuite/lib/jit_list.h"

enum { REGISTER = 1, UNREGISTER };

uint8_t *host_allocate(size_t size);

__attribute__((visibility("default"))) struct {
    uint32_t version;
    uint32_t action;
    struct list_entry *relevant;
    struct list_entry *first;
} __jit_debug_descriptor = {.version = 1};

__attribute__((visibility("default"), noinline)) void __jit_debug_register_code(void)
{
    __asm__ volatile("" : : : "memory");
}

struct function {
    struct list_entry entry;
    struct foreign_elf elf;
    uint8_t *code;
};

static void tell(uint32_t action, struct list_entry *entry)
{
    __jit_debug_descriptor.action = action;
    __jit_debug_descriptor.relevant = entry;
    __jit_debug_register_code();
}

static void go_on(void)
{
}

static void add(struct function *function, jit_function *callee, void (*pause)(void))
{
    struct list_entry *entry = &function->entry;

    if (!function->code)
        function->code = host_allocate(JIT_MAX_CODE);
    describe_foreign(&function->elf, function->code, emit_foreign(function->code, callee));
    *entry = (struct list_entry){__jit_debug_descriptor.first, NULL, (uint8_t *)&function->elf,
                                 sizeof function->elf};
    pause();
    if (entry->next)
        entry->next->previous = entry;
    __jit_debug_descriptor.first = entry;
    tell(REGISTER, entry);
}

static void unlink_entry(struct list_entry *entry, void (*pause)(void))
{
    struct list_entry old = *entry;

    pause();
    if (old.next)
        old.next->previous = old.previous;
    *(old.previous ? &old.previous->next : &__jit_debug_descriptor.first) = old.next;
}

static struct function kept, passing;
static struct function original;

static jit_function *compile(const char *name, jit_function *callee)
{
    (void)name;
    add(&kept, callee, go_on);
    memcpy(&original, &kept, sizeof kept);
    if (getenv("FOREIGN_KEEPS_NO_LIST"))
        unlink_entry(&kept.entry, go_on);
    return (jit_function *)kept.code;
}

static void churn_slowly(void (*pause)(void))
{
    add(&passing, NULL, pause);
    unlink_entry(&passing.entry, pause);
    tell(UNREGISTER, &passing.entry);
}

static void churn(void)
{
    churn_slowly(go_on);
}

/* Its two links are the only bytes that a neighbour has any reason to write. */
__attribute__((destructor)) static void check_kept(void)
{
    const struct list_entry *entry = __jit_debug_descriptor.first;

    while (entry && entry != &kept.entry)
        entry = entry->next;
    insist(entry || !kept.code, "the foreign entry is still listed");
    insist(kept.entry.symfile == original.entry.symfile && kept.entry.size == original.entry.size &&
               memcmp((char *)&kept.elf, (char *)&original.elf, sizeof kept.elf) == 0,
           "the foreign entry is unchanged");
}

GUEST foreign_guest = {compile, churn, NULL, churn_slowly, NULL};
