#include "registrar/core/stats.h"

#include "registrar/core/groups.h"
#include "registrar/core/registry.h"

jitsym_stats jsym_current_stats(void)
{
    struct jsym_amounts added = jsym_registry_added;
    struct jsym_amounts freed = jsym_registry_freed;

    return (jitsym_stats){.live_functions = added.functions - freed.functions,
                          .live_code_bytes = added.code_bytes - freed.code_bytes,
                          .live_metadata_bytes = added.record_bytes - freed.record_bytes,
                          .total_functions = added.functions,
                          .total_code_bytes = added.code_bytes,
                          .total_metadata_bytes = added.record_bytes,
                          .live_object_bytes = jsym_object_bytes_added - jsym_object_bytes_freed,
                          .total_object_bytes = jsym_object_bytes_added};
}
