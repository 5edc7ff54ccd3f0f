#include "registrar/partition/regroup.h"

#include "registrar/announce/script.h"
#include "registrar/core/groups.h"
#include "registrar/support/memory.h"

struct regroup_job {
    struct jsym_regrouping options;
    bool concerns_debugger;
    jitsym_function *functions;
    size_t count;
    struct jsym_symfile *chain; /* those built so far, from the highest down */
    size_t chain_length;
};

size_t jsym_read_included(struct jsym_range *range, jitsym_function *functions, size_t most)
{
    size_t found = jsym_store_read(range->start, range->end, functions, most);
    size_t count = 0;

    range->start = found ? jsym_function_end(&functions[found - 1]) : range->end;
    if (!jsym_group_count)
        return found;
    for (size_t i = 0; i < found; i++)
        if (!jsym_is_excluded(&functions[i]))
            functions[count++] = functions[i];
    return count;
}

static bool build_symfile(const struct jsym_partition *partition, struct regroup_job *job,
                          size_t first, size_t end)
{
    struct jsym_room room = {.is_wanted = job->options.warm && end - first > 1};
    struct jsym_range span = {job->functions[first].start,
                              jsym_function_end(&job->functions[end - 1])};

    if (job->options.make_room_for &&
        jsym_ranges_overlap(span, jsym_function_range(job->options.make_room_for)))
        room.expected = job->options.make_room_for;
    struct jsym_symfile *symfile =
        jsym_symfile_create(partition->format, job->functions + first, end - first, room);
    if (!symfile)
        return false;
    struct jsym_symfile *old = jsym_symfile_at(partition, jsym_find_slot(partition, span.start));
    if (job->concerns_debugger && span.end <= old->span.end && jsym_is_loaded(old))
        symfile->listing.predecessor = old->listing.listed ? old : old->listing.predecessor;
    symfile->usage.touched_at = job->options.touched_at;
    symfile->usage.touched_twice = job->options.warm;
    symfile->listing.next = job->chain;
    job->chain = symfile;
    job->chain_length++;
    return true;
}

/* Splits [first, end) into as few symfiles of about equal weight as the limit allows. */
static bool build_symfiles(struct jsym_partition *partition, struct regroup_job *job, size_t first,
                           size_t end)
{
    size_t limit = job->options.warm ? jsym_warm_weight(partition) : JSYM_LARGEST_WEIGHT;
    size_t remaining = 0;

    for (size_t i = first; i < end; i++)
        remaining += jsym_weight(&job->functions[i]);
    while (first < end) {
        size_t next = end;
        if (remaining > limit) {
            size_t after = remaining - remaining / ((remaining + limit - 1) / limit);
            next = first;
            do /* a function that is heavy by itself gets a symfile to itself */
                remaining -= jsym_weight(&job->functions[next++]);
            while (remaining > after && jsym_weight(&job->functions[next]) <= limit);
        }
        if (!build_symfile(partition, job, first, next))
            return false;
        first = next;
    }
    return true;
}

/* The same, but a function that the debugger needs by itself gets a symfile to itself. */
static bool build_symfiles_apart(struct jsym_partition *partition, struct regroup_job *job,
                                 size_t first, size_t end)
{
    for (size_t i = first; job->concerns_debugger && i < end; i++) {
        if (!jsym_needs_own_symfile(&job->functions[i]))
            continue;
        if (!build_symfiles(partition, job, first, i) || !build_symfile(partition, job, i, i + 1))
            return false;
        job->chain->usage.has_breakpoint = true;
        first = i + 1;
    }
    return build_symfiles(partition, job, first, end);
}

static bool build_around_cut(struct jsym_partition *partition, struct regroup_job *job)
{
    size_t below = 0;

    if (!job->options.cut_around.end)
        return build_symfiles_apart(partition, job, 0, job->count);
    while (below < job->count &&
           jsym_function_end(&job->functions[below]) <= job->options.cut_around.start)
        below++;
    size_t above = below;
    while (above < job->count && job->functions[above].start < job->options.cut_around.end)
        above++;
    return build_symfiles_apart(partition, job, 0, below) &&
           build_symfiles(partition, job, below, above) &&
           build_symfiles_apart(partition, job, above, job->count);
}

bool jsym_regroup(struct jsym_partition *partition, struct jsym_run run,
                  struct jsym_regrouping options)
{
    struct regroup_job job = {.options = options};
    struct jsym_range rest = jsym_run_span(partition, run);
    size_t function_count = 0;

    for (size_t slot = run.first; slot < run.end; slot++) {
        const struct jsym_symfile *symfile = jsym_symfile_at(partition, slot);
        function_count += symfile->usage.count;
        job.options.warm |= jsym_is_warm(partition, symfile);
        job.concerns_debugger |= jsym_is_loaded(symfile) || jsym_script_pins(symfile->span);
        if (symfile->usage.touched_at > job.options.touched_at)
            job.options.touched_at = symfile->usage.touched_at;
    }
    job.functions = jsym_malloc((function_count + 1) * sizeof *job.functions);
    if (!job.functions)
        return false;
    while (job.count < function_count && rest.start < rest.end)
        job.count +=
            jsym_read_included(&rest, job.functions + job.count, function_count - job.count);
    /* One more slot, which may have been reserved for a function. */
    bool built =
        build_around_cut(partition, &job) && jsym_reserve_slots(partition, job.chain_length + 1);
    jsym_free(job.functions);

    if (built)
        jsym_replace_run(partition, run, job.chain, job.chain_length);
    for (struct jsym_symfile *next; !built && job.chain; job.chain = next) {
        next = job.chain->listing.next;
        jsym_symfile_destroy(job.chain);
    }
    return built;
}

static bool is_small(struct jsym_partition *partition, size_t slot, size_t total)
{
    size_t weight = jsym_weight_at(partition, slot);
    return (weight < JSYM_FIRST_TIER || weight + total <= jsym_warm_weight(partition)) &&
           !jsym_is_pinned(jsym_symfile_at(partition, slot));
}

struct jsym_run jsym_with_small_neighbours(struct jsym_partition *partition, struct jsym_run run)
{
    size_t total = 0;

    if (!jsym_may_merge(partition))
        return run;
    for (size_t slot = run.first; slot < run.end; slot++) {
        if (jsym_is_pinned(jsym_symfile_at(partition, slot)))
            return run;
        total += jsym_weight_at(partition, slot);
    }
    while (run.first && is_small(partition, run.first - 1, total))
        total += jsym_weight_at(partition, --run.first);
    while (run.end < partition->count && is_small(partition, run.end, total))
        total += jsym_weight_at(partition, run.end++);
    return run;
}
