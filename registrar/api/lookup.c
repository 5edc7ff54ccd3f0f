#include "registrar/api/entry.h"
#include "registrar/lookup/copies.h"

#include <jitsym/lookup.h>

jitsym_status jitsym_enable_lookup(void)
{
    static bool is_held;
    jitsym_status status = jsym_enter();

    if (status)
        return status;
    if (!is_held)
        status = jsym_lookup_hold();
    is_held = !status;
    return jsym_leave(status);
}
