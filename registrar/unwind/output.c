/* unwind: gives each function's rules to the unwinders in this process, for C++ exceptions,
 * backtrace() and pthread_cancel. There can be several at once, and each gets the same FDE. */
#include "registrar/unwind/output.h"

#include "registrar/core/lock.h"
#include "registrar/support/memory.h"
#include "registrar/support/report.h"
#include "registrar/support/word_map.h"
#include "registrar/unwind/llvm.h"
#include "registrar/unwind/nongnu.h"
#include "registrar/unwind/own_fdes.h"
#include "registrar/unwind/tables.h"
#include "registrar/unwind/tree.h"

#include <errno.h>

struct unwinding {
    struct jsym_libgcc libgccs[JSYM_MAX_LIBGCCS];
    struct jsym_unwind_tables *tables[JSYM_MAX_LIBGCCS]; /* NULL: it takes single functions */
    unsigned libgcc_count;
    bool has_nongnu;
    /* Each entry follows a registration for each libgcc without tables, and nongnu's range. */
    size_t prefix_size;
    struct jsym_word_map entries; /* by start */
    struct jsym_unwind_entry *reserved;
};

static struct jsym_reporter unwind_reporter = {.word = "unwind"};
static struct jsym_reporter tail_reporter = {.word = "unwind",
                                             .consequence = "a throw through it may terminate"};

/* Entries -------------------------------------------------------------------------------------- */

static void *block_of(const struct unwinding *unwinding, struct jsym_unwind_entry *entry)
{
    return (char *)entry - unwinding->prefix_size;
}

static struct jsym_dyn_info **range_of(struct jsym_unwind_entry *entry)
{
    return (struct jsym_dyn_info **)entry - 1;
}

static void publish(struct unwinding *unwinding, struct jsym_unwind_entry *entry, const char *name)
{
    struct jsym_registration *registration = block_of(unwinding, entry);

    for (unsigned i = 0; i < unwinding->libgcc_count; i++) {
        if (entry->omitted & 1U << i)
            continue;
        if (unwinding->tables[i]) {
            jsym_unwind_tables_insert(unwinding->tables[i], entry);
        } else if (!jsym_unwind_tree_add(&unwinding->libgccs[i], registration++, entry)) {
            jsym_hold_off_cancellation();
            jsym_report_failure(&tail_reporter, name, "out of memory");
        }
    }
    if (entry->omitted & JSYM_OTHER_UNWINDERS)
        return;
    if (jsym_has_llvm())
        llvm_add_fde((uintptr_t)entry->fde);
    if (unwinding->has_nongnu)
        *range_of(entry) = jsym_nongnu_add(entry);
}

static void withdraw(struct unwinding *unwinding, struct jsym_unwind_entry *entry)
{
    struct jsym_registration *registration = block_of(unwinding, entry);

    for (unsigned i = 0; i < unwinding->libgcc_count; i++) {
        if (entry->omitted & 1U << i)
            continue;
        if (unwinding->tables[i])
            jsym_unwind_tables_remove(unwinding->tables[i], entry);
        else
            jsym_unwind_tree_remove(&unwinding->libgccs[i], registration++, entry);
    }
    if (!(entry->omitted & JSYM_OTHER_UNWINDERS)) {
        if (jsym_has_llvm())
            llvm_remove_fde((uintptr_t)entry->fde);
        if (unwinding->has_nongnu)
            jsym_nongnu_remove(*range_of(entry));
    }
    jsym_free(block_of(unwinding, entry));
}

static void forget(struct unwinding *unwinding, uintptr_t start)
{
    uintptr_t entry = jsym_word_map_remove(&unwinding->entries, start);

    if (entry)
        withdraw(unwinding, (struct jsym_unwind_entry *)entry);
}

/* The listener --------------------------------------------------------------------------------- */

static jitsym_status unwind_reserve(void *context, const jitsym_function *function)
{
    struct unwinding *unwinding = context;
    unsigned omitted = jsym_take_own_fde(function->start);

    if (function->flags & JSYM_HAS_OWN_FDE)
        omitted = JSYM_ALL_UNWINDERS;
    if (!function->shape_id)
        return JITSYM_OK;
    char *block = jsym_malloc(unwinding->prefix_size + jsym_unwind_entry_bound(function));
    if (!block)
        return JITSYM_ERROR_NO_MEMORY;
    unwinding->reserved = (void *)(block + unwinding->prefix_size);
    jsym_unwind_entry_init(unwinding->reserved, function);
    unwinding->reserved->omitted = omitted;
    if (!jsym_word_map_reserve(&unwinding->entries) ||
        (unwinding->has_nongnu && !jsym_nongnu_reserve()))
        return JITSYM_ERROR_NO_MEMORY;
    for (unsigned i = 0; i < unwinding->libgcc_count; i++) {
        struct jsym_unwind_tables *tables = unwinding->tables[i];
        if (tables &&
            !(omitted & 1U << i ? jsym_unwind_tables_leave_gap(tables, function->start)
                                : jsym_unwind_tables_reserve(tables, unwinding->reserved)))
            return JITSYM_ERROR_NO_MEMORY;
    }
    return JITSYM_OK;
}

static void unwind_emitted(void *context, const jitsym_function *function)
{
    struct unwinding *unwinding = context;
    struct jsym_unwind_entry *entry = unwinding->reserved;

    if (!entry)
        return;
    unwinding->reserved = NULL;
    jsym_word_map_set(&unwinding->entries, function->start, (uintptr_t)entry);
    publish(unwinding, entry, jitsym_function_name(function));
}

/* A JIT that had an FDE for the old place is taken to have one for the new. */
static void unwind_moved(void *context, const jitsym_function *function, const void *from)
{
    struct unwinding *unwinding = context;
    const struct jsym_unwind_entry *old =
        (void *)jsym_word_map_get(&unwinding->entries, (uintptr_t)from);

    if (old && unwinding->reserved)
        unwinding->reserved->omitted |= old->omitted;
    forget(unwinding, (uintptr_t)from);
    unwind_emitted(unwinding, function);
}

static void unwind_freed(void *context, const jitsym_function *function)
{
    forget(context, function->start);
}

static void unwind_settled(void *context)
{
    struct unwinding *unwinding = context;

    for (unsigned i = 0; i < unwinding->libgcc_count; i++)
        if (unwinding->tables[i])
            jsym_unwind_tables_settle(unwinding->tables[i]);
    if (unwinding->reserved)
        jsym_free(block_of(unwinding, unwinding->reserved));
    unwinding->reserved = NULL;
    if (!unwinding->entries.count)
        jsym_word_map_free(&unwinding->entries);
}

static void close_unwind(void *context)
{
    struct unwinding *unwinding = context;

    jsym_own_fdes_close();
    if (!unwinding)
        return;
    for (uint32_t i = 0; i < unwinding->entries.entry_count; i++) {
        uintptr_t entry = jsym_word_map_entry(&unwinding->entries, i).value;
        if (entry)
            withdraw(unwinding, (struct jsym_unwind_entry *)entry);
    }
    for (unsigned i = 0; i < unwinding->libgcc_count; i++)
        if (unwinding->tables[i])
            jsym_unwind_tables_close(unwinding->tables[i]);
    jsym_word_map_free(&unwinding->entries);
    jsym_free(unwinding);
}

static jitsym_status find_unwinders(struct unwinding *unwinding)
{
    /* Going on with the other unwinders would lose backtrace() and pthread_cancel unnoticed. */
    if ((errno = jsym_libgcc_shortage())) {
        jsym_report_errno(&unwind_reporter, "libgcc_s.so.1");
        return JITSYM_ERROR_OUTPUT_FAILED;
    }
    unwinding->libgcc_count = jsym_find_libgccs(unwinding->libgccs);
    for (unsigned i = 0; i < unwinding->libgcc_count; i++) {
        if (!jsym_unwind_tables_open(&unwinding->libgccs[i], &unwinding->tables[i]))
            return JITSYM_ERROR_NO_MEMORY;
        unwinding->prefix_size += unwinding->tables[i] ? 0 : sizeof(struct jsym_registration);
    }
    unwinding->has_nongnu = jsym_has_nongnu();
    unwinding->prefix_size += unwinding->has_nongnu ? sizeof(void *) : 0;
    if (unwinding->libgcc_count || jsym_has_llvm() || unwinding->has_nongnu)
        return JITSYM_OK;
    jsym_report_failure(&unwind_reporter, "libgcc_s.so.1", "not found, nor any other unwinder");
    return JITSYM_ERROR_OUTPUT_FAILED;
}

static jitsym_status open_unwind(jitsym_listener *listener)
{
    struct unwinding *unwinding = jsym_calloc(1, sizeof *unwinding);
    jitsym_status status = unwinding && jsym_own_fdes_open(&unwinding->entries)
                               ? find_unwinders(unwinding)
                               : JITSYM_ERROR_NO_MEMORY;

    if (status) {
        close_unwind(unwinding);
        return status;
    }
    listener->context = unwinding;
    listener->reserve = unwind_reserve;
    listener->emitted = unwind_emitted;
    listener->moved = unwind_moved;
    listener->freed = unwind_freed;
    listener->settled = unwind_settled;
    return JITSYM_OK;
}

static void load_unwinders(void)
{
    jsym_load_libgcc();
    jsym_load_nongnu();
}

static void load_and_ask_unwinders(void)
{
    load_unwinders();
    jsym_lock();
    jsym_look_for_all_own_fdes();
    jsym_unlock();
}

const struct jsym_output jsym_unwind_output = {.open = open_unwind,
                                               .close = close_unwind,
                                               .load_libraries = load_and_ask_unwinders,
                                               .preload = load_unwinders,
                                               .never_cancels = true};
