/* jitsym_version, and the calls of <jitsym/embed.h>. */
#include "registrar/core/lock.h"
#include "registrar/support/memory.h"
#include "registrar/support/report.h"
#include "registrar/support/sized_result.h"

#define SPELL(major, minor, patch) #major "." #minor "." #patch
#define SPELL_VALUES(major, minor, patch) SPELL(major, minor, patch)

const char *jitsym_version(void)
{
    return SPELL_VALUES(JITSYM_VERSION_MAJOR, JITSYM_VERSION_MINOR, JITSYM_VERSION_PATCH);
}

jitsym_status jitsym_set_allocator(const jitsym_allocator *allocator)
{
    if (!jsym_is_understood(allocator, sizeof *allocator) || !allocator->allocate ||
        !allocator->reallocate || !allocator->release ||
        !allocator->before_fork != !allocator->after_fork)
        return JITSYM_ERROR_INVALID_ARGUMENT;
    return jsym_choose_allocator(allocator) ? JITSYM_OK : JITSYM_ERROR_ALLOCATOR_IN_USE;
}

void jitsym_set_log(jitsym_log_callback *callback, void *context)
{
    bool outermost = jsym_lock();

    jsym_redirect_messages(callback, context);
    if (outermost)
        jsym_unlock();
}
