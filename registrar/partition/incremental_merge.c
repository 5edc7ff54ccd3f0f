#include "registrar/partition/incremental_merge.h"

#include "registrar/partition/regroup.h"
#include "registrar/support/memory.h"

/* A chunk is as long as a DWARF unit, so that the chunks add no units. */
enum { CHUNK_FUNCTIONS = 256, CHUNK_WEIGHT = 512 };

struct jsym_merge {
    struct jsym_symfile_plan plan;
    bool is_writing;        /* or measuring */
    struct jsym_range rest; /* where the chunks to come lie */
    uint64_t type_revision;
    jitsym_function chunk[CHUNK_FUNCTIONS];
};

bool jsym_start_merge(struct jsym_partition *partition, struct jsym_run run)
{
    uint64_t touched_at = 0;
    size_t weight = 0;
    size_t end = run.first;

    if (jsym_debugger() || partition->merge_was_cancelled) {
        partition->merge_was_cancelled = false;
        return false;
    }
    for (; end < run.end && weight + jsym_weight_at(partition, end) <= JSYM_LARGEST_WEIGHT; end++) {
        const struct jsym_symfile *symfile = jsym_symfile_at(partition, end);
        if (jsym_is_warm(partition, symfile))
            return false;
        weight += symfile->usage.weight;
        if (symfile->usage.touched_at > touched_at)
            touched_at = symfile->usage.touched_at;
    }
    struct jsym_merge *merge = jsym_malloc(sizeof *merge);
    if (!merge || !jsym_plan_begin(&merge->plan, partition->format, false)) {
        jsym_free(merge);
        return false;
    }
    merge->plan.symfile->usage.touched_at = touched_at;
    merge->is_writing = false;
    merge->type_revision = jsym_type_revision;
    partition->merge = merge;
    partition->merging = merge->rest = jsym_run_span(partition, (struct jsym_run){run.first, end});
    return true;
}

static void end_merge(struct jsym_partition *partition)
{
    jsym_free(partition->merge);
    partition->merge = NULL;
    partition->merge_is_invalid = false;
    partition->merging = (struct jsym_range){0, 0};
}

/* The next merge is then done at once, or a JIT that keeps changing its code would get none. */
void jsym_cancel_merge(struct jsym_partition *partition)
{
    jsym_plan_abandon(&partition->merge->plan);
    partition->merge_was_cancelled = true;
    end_merge(partition);
}

/* Returns how many functions the chunk has. */
static size_t read_chunk(struct jsym_merge *merge)
{
    size_t found = jsym_read_included(&merge->rest, merge->chunk, CHUNK_FUNCTIONS);
    size_t count = 0;

    for (size_t weight = 0; count < found && weight < CHUNK_WEIGHT; count++)
        weight += jsym_weight(&merge->chunk[count]);
    if (count < found)
        merge->rest.start = merge->chunk[count].start;
    return count;
}

/* Returns false if memory has run out. */
static bool take_step(struct jsym_partition *partition, struct jsym_merge *merge)
{
    struct jsym_symfile *symfile = merge->plan.symfile;

    if (merge->rest.start < merge->rest.end) {
        size_t count = read_chunk(merge);
        if (merge->is_writing)
            jsym_image_write(&symfile->image, merge->chunk, count);
        else
            jsym_plan_add(&merge->plan, merge->chunk, count);
        return true;
    }
    if (!merge->is_writing) {
        merge->is_writing = true;
        merge->rest = partition->merging;
        return jsym_plan_allocate(&merge->plan, (struct jsym_room){0});
    }
    struct jsym_run run = jsym_find_overlaps(partition, partition->merging);
    jsym_image_finish(&symfile->image);
    end_merge(partition);
    jsym_replace_run(partition, run, symfile, 1);
    return true;
}

void jsym_continue_merge(struct jsym_partition *partition)
{
    if (partition->merge_is_invalid || partition->merge->type_revision != jsym_type_revision ||
        jsym_debugger() || !take_step(partition, partition->merge))
        jsym_cancel_merge(partition);
}
