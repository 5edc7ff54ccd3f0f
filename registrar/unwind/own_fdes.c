#include "registrar/unwind/own_fdes.h"

#include "registrar/core/lock.h"
#include "registrar/core/store.h"
#include "registrar/unwind/entry.h"
#include "registrar/unwind/libgcc.h"
#include "registrar/unwind/output.h"

atomic_bool jsym_unwind_is_known_off;

static struct {
    bool is_wanted, has_failed;
    const struct jsym_word_map *entries; /* NULL: the output is not open */
    unsigned openings;
    struct jsym_word_map answers; /* by start */
} own;

/* A libgcc that has one of ours for the address cannot tell of another. */
static bool is_ours(uintptr_t address, unsigned *omitted)
{
    jitsym_function function;

    if (!own.entries || !jsym_store_first(address, address + 1, &function))
        return false;
    const struct jsym_unwind_entry *entry = (void *)jsym_word_map_get(own.entries, function.start);
    *omitted = entry ? entry->omitted : 0;
    return entry && entry->omitted != JSYM_ALL_UNWINDERS;
}

jitsym_status jsym_look_for_own_fde(uintptr_t start)
{
    unsigned omitted = 0;

    if (!own.is_wanted) {
        jsym_unwind_is_known_off = true;
        return JITSYM_OK;
    }
    /* Where only some have ours, the others tell whether the JIT's is still there. */
    unsigned to_ask = is_ours(start, &omitted) ? omitted : JSYM_ALL_UNWINDERS;
    unsigned openings = own.openings;
    jsym_unlock();
    omitted = jsym_unwinders_to_omit(start, to_ask);
    jsym_lock();

    /* If the output has opened meanwhile, that may have been ours. It has then asked for itself. */
    if (own.openings != openings && is_ours(start, &to_ask))
        omitted &= to_ask;
    if (!omitted || !own.is_wanted)
        jsym_take_own_fde(start);
    else if (!jsym_word_map_set(&own.answers, start, omitted))
        return JITSYM_ERROR_NO_MEMORY;
    return JITSYM_OK;
}

void jsym_look_for_all_own_fdes(void)
{
    jitsym_function function;
    unsigned openings = own.openings;

    own.is_wanted = true;
    jsym_unwind_is_known_off = false;
    for (uintptr_t at = 0;
         !own.entries && own.openings == openings && jsym_store_first(at, UINTPTR_MAX, &function);
         at = jsym_function_end(&function))
        if (function.shape_id && jsym_look_for_own_fde(function.start))
            own.has_failed = true;
}

bool jsym_own_fdes_open(const struct jsym_word_map *entries)
{
    own.entries = entries;
    own.openings++;
    own.is_wanted = true; /* another thread may have closed it since this one looked */
    jsym_unwind_is_known_off = false;
    return !own.has_failed;
}

void jsym_own_fdes_close(void)
{
    own.entries = NULL;
    own.is_wanted = own.has_failed = false;
    jsym_word_map_free(&own.answers);
}

unsigned jsym_take_own_fde(uintptr_t start)
{
    unsigned omitted = (unsigned)jsym_word_map_remove(&own.answers, start);

    if (omitted && !own.answers.count)
        jsym_word_map_free(&own.answers);
    return omitted;
}
