/* unwind: gives each function's rules to the unwinders in this process, for C++ exceptions,
 * backtrace() and pthread_cancel. There can be several at once, and each gets the same FDE. */
#include "registrar/unwind/output.h"

#include "registrar/core/lock.h"
#include "registrar/core/store.h"
#include "registrar/support/report.h"
#include "registrar/support/word_map.h"
#include "registrar/unwind/llvm.h"
#include "registrar/unwind/nongnu.h"
#include "registrar/unwind/tables.h"
#include "registrar/unwind/tree.h"

#include <errno.h>
#include <stdlib.h>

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

/* The JIT's own FDEs --------------------------------------------------------------------------- */

atomic_bool jsym_unwind_is_known_off;

static bool is_on_or_opening;

/* The starts of the functions that have one, but were committed before anybody asked. */
static struct jsym_word_map early_own_fdes;
static bool early_own_fdes_failed;

static bool gets_an_entry(const jitsym_function *function)
{
    return function->shape_id && !(function->flags & JSYM_HAS_OWN_FDE);
}

bool jsym_unwind_may_meet_own_fde(uintptr_t code)
{
    jitsym_function replaced;

    if (!is_on_or_opening)
        jsym_unwind_is_known_off = true;
    return is_on_or_opening &&
           !(jsym_store_first(code, code + 1, &replaced) && gets_an_entry(&replaced));
}

static void find_early_own_fdes(void)
{
    jitsym_function function;

    jsym_lock();
    is_on_or_opening = true;
    jsym_unwind_is_known_off = false;
    for (uintptr_t at = 0; jsym_store_first(at, UINTPTR_MAX, &function);
         at = jsym_function_end(&function)) {
        jsym_unlock();
        bool has_own = gets_an_entry(&function) && jsym_any_libgcc_knows(function.start);
        jsym_lock();
        if (has_own && !jsym_word_map_set(&early_own_fdes, function.start, 1))
            early_own_fdes_failed = true;
    }
    jsym_unlock();
}

static void forget_own_fdes(void)
{
    is_on_or_opening = early_own_fdes_failed = false;
    jsym_word_map_free(&early_own_fdes);
}

/* Entries -------------------------------------------------------------------------------------- */

static void *block_of(const struct unwinding *unwinding, struct jsym_unwind_entry *entry)
{
    return (char *)entry - unwinding->prefix_size;
}

static struct jsym_dyn_info **range_of(struct jsym_unwind_entry *entry)
{
    return (struct jsym_dyn_info **)entry - 1;
}

static void withdraw(struct unwinding *unwinding, struct jsym_unwind_entry *entry)
{
    struct jsym_registration *registration = block_of(unwinding, entry);

    for (unsigned i = 0; i < unwinding->libgcc_count; i++) {
        if (unwinding->tables[i])
            jsym_unwind_tables_remove(unwinding->tables[i], entry);
        else
            jsym_unwind_tree_remove(&unwinding->libgccs[i], registration++, entry);
    }
    if (jsym_has_llvm())
        llvm_remove_fde((uintptr_t)entry->fde);
    if (unwinding->has_nongnu)
        jsym_nongnu_remove(*range_of(entry));
    free(block_of(unwinding, entry));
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

    if (jsym_word_map_remove(&early_own_fdes, function->start) || !gets_an_entry(function))
        return JITSYM_OK;
    char *block = malloc(unwinding->prefix_size + jsym_unwind_entry_bound(function));
    if (!block)
        return JITSYM_ERROR_NO_MEMORY;
    unwinding->reserved = (void *)(block + unwinding->prefix_size);
    jsym_unwind_entry_init(unwinding->reserved, function);
    if (!jsym_word_map_reserve(&unwinding->entries) ||
        (unwinding->has_nongnu && !jsym_nongnu_reserve()))
        return JITSYM_ERROR_NO_MEMORY;
    for (unsigned i = 0; i < unwinding->libgcc_count; i++) {
        struct jsym_unwind_tables *tables = unwinding->tables[i];
        if (tables && !jsym_unwind_tables_reserve(tables, unwinding->reserved))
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

    struct jsym_registration *registration = block_of(unwinding, entry);
    for (unsigned i = 0; i < unwinding->libgcc_count; i++) {
        if (unwinding->tables[i]) {
            jsym_unwind_tables_insert(unwinding->tables[i], entry);
        } else if (!jsym_unwind_tree_add(&unwinding->libgccs[i], registration++, entry)) {
            jsym_hold_off_cancellation();
            jsym_report_failure(&tail_reporter, jitsym_function_name(function), "out of memory");
        }
    }
    if (jsym_has_llvm())
        llvm_add_fde((uintptr_t)entry->fde);
    if (unwinding->has_nongnu)
        *range_of(entry) = jsym_nongnu_add(entry);
}

static void unwind_moved(void *context, const jitsym_function *function, const void *from)
{
    forget(context, (uintptr_t)from);
    unwind_emitted(context, function);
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
        free(block_of(unwinding, unwinding->reserved));
    unwinding->reserved = NULL;
    if (!unwinding->entries.count)
        jsym_word_map_free(&unwinding->entries);
    if (!early_own_fdes.count)
        jsym_word_map_free(&early_own_fdes);
}

static void close_unwind(void *context)
{
    struct unwinding *unwinding = context;

    forget_own_fdes();
    if (!unwinding)
        return;
    for (size_t i = 0; i < unwinding->entries.slot_count; i++)
        if (unwinding->entries.slots[i].value)
            withdraw(unwinding, (struct jsym_unwind_entry *)unwinding->entries.slots[i].value);
    for (unsigned i = 0; i < unwinding->libgcc_count; i++)
        if (unwinding->tables[i])
            jsym_unwind_tables_close(unwinding->tables[i]);
    jsym_word_map_free(&unwinding->entries);
    free(unwinding);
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
    struct unwinding *unwinding = early_own_fdes_failed ? NULL : calloc(1, sizeof *unwinding);
    jitsym_status status = unwinding ? find_unwinders(unwinding) : JITSYM_ERROR_NO_MEMORY;

    if (status) {
        close_unwind(unwinding);
        return status;
    }
    is_on_or_opening = true; /* another thread may have closed it since the libraries were loaded */
    jsym_unwind_is_known_off = false;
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
    find_early_own_fdes();
}

const struct jsym_output jsym_unwind_output = {.word = "unwind",
                                               .open = open_unwind,
                                               .close = close_unwind,
                                               .load_libraries = load_unwinders,
                                               .never_cancels = true};
