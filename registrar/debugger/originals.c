#include "registrar/debugger/originals.h"

#include "registrar/announce/data_starts.h"
#include "registrar/core/store.h"
#include "registrar/debugger/batches.h"
#include "registrar/debugger/partitions.h"
#include "registrar/partition/regroup.h"
#include "registrar/support/memory.h"

static struct jsym_group *shown_groups;

struct jsym_group *jsym_pending_groups; /* linked by `next_shown`, each with a hold */

static void link_object(struct jsym_group *group)
{
    size_t size = group->supplement_size ? group->supplement_size : group->object_size;

    group->entry = (struct jsym_entry){.symfile = group->object, .size = size};
    if (group->supplement_size)
        jsym_batches_add(group);
    else
        jsym_announce_entry(&group->entry, true);
}

static void unlink_object(struct jsym_group *group)
{
    if (group->supplement_size)
        jsym_batches_remove(group);
    else
        jsym_announce_entry(&group->entry, false);
}

void jsym_originals_attach(struct jsym_partition *partition)
{
    jsym_partitions_add(partition);
    for (struct jsym_group *group = shown_groups; group && jsym_partition_count == 1;
         group = group->next_shown)
        link_object(group);
}

void jsym_originals_detach(struct jsym_partition *partition)
{
    jsym_partitions_remove(partition);
    for (struct jsym_group *group = shown_groups; group && !jsym_partition_count;
         group = group->next_shown)
        unlink_object(group);
}

static bool find_function(const struct jsym_member *member, jitsym_function *function)
{
    return jsym_store_first(member->start, member->start + 1, function);
}

/* GDB would drop the object's text section, and with it the names, if one of ours lay around it. */
static void make_way(struct jsym_partition *partition, const jitsym_function *function)
{
    struct jsym_run run = jsym_find_overlaps(partition, jsym_function_range(function));

    if (run.first < run.end &&
        jsym_image_covers(&jsym_symfile_at(partition, run.first)->image, function))
        jsym_regroup(partition, run,
                     (struct jsym_regrouping){.cut_around = jsym_function_range(function)});
}

static void make_way_for_data(uintptr_t address)
{
    jitsym_function byte = {.start = address, .size = 1};
    jitsym_function function;

    jsym_add_data_start(address);
    if (jsym_store_first(address, address + 1, &function)) /* no cut could help */
        return;
    for (size_t i = 0; i < jsym_partition_count; i++) {
        jsym_invalidate_merge(jsym_partitions[i], jsym_function_range(&byte));
        make_way(jsym_partitions[i], &byte);
    }
    jsym_partitions_settle();
}

/* Nothing has checked the object, if a JIT gave it to jitsym_commit_group. */
static void note_data_sections(const struct jsym_group *group, bool is_arriving)
{
    const uint8_t *bytes = group->object;
    const Elf64_Ehdr *header = group->object;
    Elf64_Shdr section;

    if (!JSYM_WITH_EXTRAS || group->supplement_size || group->object_size < sizeof *header ||
        header->e_shoff > group->object_size ||
        header->e_shnum > (group->object_size - header->e_shoff) / sizeof section)
        return;
    for (size_t i = 1; i < header->e_shnum; i++) {
        memcpy(&section, bytes + header->e_shoff + i * sizeof section, sizeof section);
        if ((section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) != SHF_ALLOC || !section.sh_addr ||
            !section.sh_size || section.sh_addr == UINTPTR_MAX)
            continue;
        if (is_arriving)
            make_way_for_data(section.sh_addr);
        else
            jsym_remove_data_start(section.sh_addr);
    }
}

static void exclude_members(struct jsym_group *group)
{
    jitsym_function function;

    for (size_t m = 0; m < group->member_count; m++) {
        if (group->members[m].is_excluded || !find_function(&group->members[m], &function))
            continue;
        group->members[m].is_excluded = true;
        for (size_t i = 0; i < jsym_partition_count; i++)
            jsym_partition_erase(jsym_partitions[i], &function, true);
    }
    for (size_t m = 0; m < group->member_count; m++)
        for (size_t i = 0; i < jsym_partition_count && find_function(&group->members[m], &function);
             i++)
            make_way(jsym_partitions[i], &function);
    jsym_partitions_settle();
}

void jsym_originals_show(struct jsym_group *group)
{
    group->is_shown = true;
    group->next_shown = shown_groups;
    group->link_to_shown = &shown_groups;
    if (shown_groups)
        shown_groups->link_to_shown = &group->next_shown;
    shown_groups = group;
    if (jsym_partition_count)
        link_object(group);

    /* Those that overwrote code came by way of our symfiles, which undo stray breakpoints. */
    if (!group->supplement_size)
        exclude_members(group);
    note_data_sections(group, true);
}

static bool include_member(struct jsym_member *member, const jitsym_function *function)
{
    bool reserved = jsym_partitions_reserve(function);

    member->is_excluded = !reserved;
    if (reserved)
        jsym_partitions_place(function);
    jsym_partitions_settle();
    return reserved;
}

static bool include_members(struct jsym_group *group, struct jsym_range dying)
{
    jitsym_function function;

    for (size_t m = 0; m < group->member_count; m++)
        if (group->members[m].is_excluded && find_function(&group->members[m], &function) &&
            !jsym_ranges_overlap(jsym_function_range(&function), dying) &&
            !include_member(&group->members[m], &function))
            return false;
    return true;
}

void jsym_originals_retry(void)
{
    while (jsym_pending_groups && include_members(jsym_pending_groups, (struct jsym_range){0, 0})) {
        struct jsym_group *group = jsym_pending_groups;
        jsym_pending_groups = group->next_shown;
        jsym_group_release(group);
    }
}

bool jsym_originals_withdraw(struct jsym_group *group, struct jsym_range dying)
{
    if (!group->is_shown)
        return true;
    bool included = include_members(group, dying);
    if (!included && !dying.end) {
        exclude_members(group);
        return false;
    }
    if (jsym_partition_count)
        unlink_object(group);
    note_data_sections(group, false);

    group->is_shown = false;
    *group->link_to_shown = group->next_shown;
    if (group->next_shown)
        group->next_shown->link_to_shown = group->link_to_shown;
    jsym_free((void *)group->object);
    group->object = NULL;
    if (!included) {
        group->references++;
        group->next_shown = jsym_pending_groups;
        jsym_pending_groups = group;
    }
    return true;
}

bool jsym_originals_withdraw_in(struct jsym_range range, bool is_dying)
{
    jitsym_function function;

    for (uintptr_t at = range.start;
         shown_groups && at < range.end && jsym_store_first(at, range.end, &function);
         at = jsym_function_end(&function)) {
        struct jsym_member *member = jsym_member_at(function.start);
        if (member &&
            !jsym_originals_withdraw(member->group, is_dying ? range : (struct jsym_range){0, 0}))
            return false;
    }
    return true;
}
