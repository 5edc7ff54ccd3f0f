#include "registrar/debugger/partitions.h"

struct jsym_partition *jsym_partitions[JSYM_MAX_PARTITIONS];
size_t jsym_partition_count;

void jsym_partitions_add(struct jsym_partition *partition)
{
    jsym_partitions[jsym_partition_count++] = partition;
}

void jsym_partitions_remove(struct jsym_partition *partition)
{
    jsym_partition_count--;
    for (size_t i = 0; i < jsym_partition_count; i++)
        if (jsym_partitions[i] == partition)
            jsym_partitions[i] = jsym_partitions[jsym_partition_count];
}

bool jsym_partitions_reserve(const jitsym_function *function)
{
    size_t reserved = 0;

    while (reserved < jsym_partition_count &&
           jsym_partition_reserve(jsym_partitions[reserved], function))
        reserved++;
    if (reserved == jsym_partition_count)
        return true;
    while (reserved)
        jsym_partition_unreserve(jsym_partitions[--reserved]);
    return false;
}

void jsym_partitions_place(const jitsym_function *function)
{
    for (size_t i = 0; i < jsym_partition_count; i++)
        jsym_partition_place(jsym_partitions[i], function);
}

void jsym_partitions_announce(void)
{
    for (size_t i = 0; i < jsym_partition_count; i++)
        jsym_partition_announce(jsym_partitions[i]);
}

void jsym_partitions_settle(void)
{
    for (size_t i = 0; i < jsym_partition_count; i++)
        jsym_partition_settle(jsym_partitions[i]);
}
