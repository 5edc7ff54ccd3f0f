/* Another JIT edits the list under a lock that we cannot take. It adds entries at the front, and
 * writes to no link but those that point at its own entries. So ours stay together, and once a
 * neighbour has shown itself, two empty files stand guard around them. The neighbour then has the
 * guards' outer links and we have the inner ones, and no link has two writers. */
#include "registrar/announce/descriptor.h"

#include "registrar/core/peers.h"
#include "registrar/support/clock.h"
#include "registrar/symfile/image.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>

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

/* How many of the latest timed calls in a row were slow, and whether our own hook got the last. */
static unsigned slow_calls;
static atomic_bool reached_our_hook;

volatile bool jsym_repeat_event;

DEBUGGER_SYMBOL __attribute__((noinline)) void __jit_debug_register_code(void);

void __jit_debug_register_code(void)
{
    atomic_store_explicit(&reached_our_hook, true, memory_order_relaxed);
}

const void *jsym_descriptor_address(void)
{
    return &__jit_debug_descriptor;
}

const uint8_t *jsym_descriptor_hook(void)
{
    return (const uint8_t *)(uintptr_t)__jit_debug_register_code;
}

/* A stub that keeps breakpoints out of memory shows only in the time that the hook takes. */
static inline void call_hook(void)
{
    enum { CALLS_FOR_EACH_TIMED = 64, SLOW_NANOSECONDS = 20000 };
    static unsigned calls;

    if (!slow_calls && ++calls % CALLS_FOR_EACH_TIMED) {
        __jit_debug_register_code();
        return;
    }
    uint64_t start = jsym_nanoseconds_now();
    reached_our_hook = false;
    __jit_debug_register_code();
    bool is_slow = reached_our_hook && jsym_nanoseconds_now() - start > SLOW_NANOSECONDS;
    slow_calls = is_slow ? slow_calls + 1 : 0;
}

static bool is_under_rr(void)
{
    static atomic_int answer = -1;

    if (answer < 0)
        answer = getenv("RUNNING_UNDER_RR") != NULL;
    return answer;
}

/* A replay would see breakpoints that the recording did not, and diverge. */
bool jsym_hook_has_trap(void)
{
    return !is_under_rr() && jsym_trap_size(jsym_descriptor_hook(), SIZE_MAX);
}

enum jsym_debugger jsym_debugger(void)
{
    enum { SLOW_CALLS_BY_CHANCE = 3 };

    if (jsym_hook_has_trap()) {
        slow_calls = 0;
        return JSYM_DEBUGGER;
    }
    return slow_calls > SLOW_CALLS_BY_CHANCE || is_under_rr() ? JSYM_OPAQUE_DEBUGGER
                                                              : JSYM_NO_DEBUGGER;
}

static struct {
    struct jsym_entry *first;
    struct jsym_entry *relevant; /* what we last left in the descriptor */
    size_t count;
    bool is_guarded;
    struct jsym_entry front_guard, back_guard;
} ours;

static inline bool has_foreign_event(void)
{
    return __jit_debug_descriptor.relevant && __jit_debug_descriptor.relevant != ours.relevant;
}

/* The store that changes what a debugger finds on the list comes last, right before the hook. One
 * that attaches between the two learns of the change twice, so the gap is kept that small. */
static inline void change_list(struct jsym_entry **link, struct jsym_entry *value,
                               enum action action, struct jsym_entry *relevant)
{
    /* A neighbour's thread may have filled these in, and not have reached the hook yet. */
    uint32_t earlier_action = __jit_debug_descriptor.action;
    struct jsym_entry *earlier_relevant = __jit_debug_descriptor.relevant;

    if (action != NO_ACTION) {
        __jit_debug_descriptor.action = action;
        __jit_debug_descriptor.relevant = relevant;
    }
    atomic_signal_fence(memory_order_seq_cst);
    *link = value;
    atomic_signal_fence(memory_order_seq_cst);
    if (action != NO_ACTION) {
        do {
            jsym_repeat_event = false;
            call_hook();
        } while (jsym_repeat_event);
        if (__jit_debug_descriptor.relevant == relevant) {
            __jit_debug_descriptor.action = earlier_action;
            __jit_debug_descriptor.relevant = earlier_relevant;
        }
    }
    /* Other JITs leave their newest entry there, and a reader in the process may start from it. */
    if (!has_foreign_event())
        __jit_debug_descriptor.relevant = ours.relevant = ours.first;
}

static struct jsym_entry **link_behind(struct jsym_entry *entry)
{
    return entry ? &entry->next : &__jit_debug_descriptor.first;
}

static inline void insert_entry(struct jsym_entry *entry, struct jsym_entry *after,
                                enum action action)
{
    entry->previous = after;
    entry->next = *link_behind(after);
    if (entry->next)
        entry->next->previous = entry;
    change_list(link_behind(after), entry, action, entry);
}

static inline void extract_entry(struct jsym_entry *entry, enum action action)
{
    if (entry->next)
        entry->next->previous = entry->previous;
    change_list(link_behind(entry->previous), entry->next, action, entry);
}

static inline void count_arrival(struct jsym_entry *entry, const struct jsym_entry *after)
{
    ours.count++;
    if (!after)
        ours.first = entry;
}

static inline void count_departure(const struct jsym_entry *entry)
{
    ours.count--;
    if (entry == ours.first)
        ours.first = ours.count ? entry->next : NULL;
}

/* With threads or a neighbour ------------------------------------------------------------------ */

static inline bool is_alone(void)
{
    return JSYM_IS_ONLY_THREAD && __jit_debug_descriptor.first == ours.first;
}

static struct jsym_entry *entry_before_ours(void)
{
    if (ours.first)
        return ours.first->previous;
    return ours.is_guarded ? &ours.front_guard : NULL;
}

static void post_guards(void)
{
    static Elf64_Ehdr empty_file;
    struct jsym_entry *last = &ours.front_guard;

    jsym_put_elf_header(&empty_file);
    ours.front_guard = (struct jsym_entry){.symfile = &empty_file, .size = sizeof empty_file};
    ours.back_guard = ours.front_guard;
    insert_entry(&ours.front_guard, entry_before_ours(), NO_ACTION);
    for (size_t i = 0; i < ours.count; i++)
        last = last->next;
    insert_entry(&ours.back_guard, last, NO_ACTION);
    ours.is_guarded = true;
}

static void dismiss_guards(void)
{
    if (!ours.is_guarded)
        return;
    extract_entry(&ours.front_guard, NO_ACTION);
    extract_entry(&ours.back_guard, NO_ACTION);
    ours.is_guarded = false;
}

static void begin_locked_edit(void)
{
    jsym_lock_peers();
    if (!ours.is_guarded && (__jit_debug_descriptor.first != ours.first || has_foreign_event()))
        post_guards();
}

/* With threads the guards stay, since moving them is the one step that can race. */
static void end_locked_edit(void)
{
    if (!ours.count && JSYM_IS_ONLY_THREAD)
        dismiss_guards();
    jsym_unlock_peers();
}

__attribute__((noinline)) static void link_locked(struct jsym_entry *entry,
                                                  struct jsym_entry *after, enum action action)
{
    begin_locked_edit();
    struct jsym_entry *before = after ? after : entry_before_ours();
    count_arrival(entry, after);
    insert_entry(entry, before, action);
    end_locked_edit();
}

__attribute__((noinline)) static void unlink_locked(struct jsym_entry *entry, enum action action)
{
    begin_locked_edit();
    count_departure(entry);
    extract_entry(entry, action);
    end_locked_edit();
}

/* Our entries ---------------------------------------------------------------------------------- */

void jsym_descriptor_link(struct jsym_entry *entry, struct jsym_entry *after, bool tell)
{
    if (!is_alone()) {
        link_locked(entry, after, tell ? REGISTER : NO_ACTION);
        return;
    }
    count_arrival(entry, after);
    insert_entry(entry, after, tell ? REGISTER : NO_ACTION);
}

void jsym_descriptor_unlink(struct jsym_entry *entry, bool tell)
{
    if (!is_alone()) {
        unlink_locked(entry, tell ? UNREGISTER : NO_ACTION);
        return;
    }
    count_departure(entry);
    extract_entry(entry, tell ? UNREGISTER : NO_ACTION);
}

void jsym_descriptor_tell(struct jsym_entry *entry, bool is_linked)
{
    struct jsym_entry *unused;
    bool has_threads = jsym_lock_peers_if_threaded();

    change_list(&unused, NULL, is_linked ? REGISTER : UNREGISTER, entry);
    if (has_threads)
        jsym_unlock_peers();
}

void jsym_descriptor_link_empty(struct jsym_entry *entry, Elf64_Ehdr *file)
{
    jsym_put_elf_header(file);
    *entry = (struct jsym_entry){.symfile = file, .size = sizeof *file};
    jsym_descriptor_link(entry, NULL, true);
}

void jsym_force_breakpoint_reset(void)
{
    static struct jsym_entry entry;
    static Elf64_Ehdr file;

    jsym_descriptor_link_empty(&entry, &file);
    jsym_descriptor_unlink(&entry, true);
}

void jsym_descriptor_leave(void)
{
    jsym_lock_peers();
    dismiss_guards();
    jsym_unlock_peers();
}
