#include "registrar/sampling/recorder.h"

#include "registrar/core/lock.h"
#include "registrar/core/peers.h"
#include "registrar/core/tasks.h"
#include "registrar/sampling/sampler.h"
#include "registrar/sampling/tables.h"
#include "registrar/support/files.h"
#include "registrar/support/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct writing {
    struct jsym_task task;
    struct jsym_recorder *recorder; /* which may have been closed meanwhile */
    struct jsym_profile profile;
    uint64_t number;
    char folder[];
};

jitsym_status jsym_recorder_reserve(void *context, const jitsym_function *function)
{
    struct jsym_recorder *recorder = context;

    jsym_attribution_reserve(&recorder->attribution, function);
    return JITSYM_OK;
}

void jsym_recorder_moved(void *context, const jitsym_function *function, const void *from)
{
    struct jsym_recorder *recorder = context;
    jsym_attribution_moved(&recorder->attribution, function, from);
}

static void recorder_freed(void *context, const jitsym_function *function)
{
    struct jsym_recorder *recorder = context;
    jsym_attribution_freed(&recorder->attribution, function);
}

/* Without samples there are still the call counts, so the output stays on. */
static void hold_sampler(const char *word)
{
    static bool has_reported;
    jitsym_status status = jsym_sampler_hold();

    if (status && !has_reported)
        jsym_say(JITSYM_LOG_WARNING, "the %s output will have no samples: %s", word,
                 jitsym_strerror(status));
    has_reported |= status != JITSYM_OK;
}

jitsym_status jsym_recorder_open(struct jsym_recorder *recorder, jitsym_listener *listener)
{
    jitsym_status status = jsym_find_folder(recorder->reporter, &recorder->folder);

    if (status)
        return status;
    if (recorder->stacks)
        status = recorder->stacks->hold();
    if (status) {
        jsym_free(recorder->folder);
        recorder->folder = NULL;
        return status;
    }
    recorder->has_failed = false;
    recorder->attribution.kind_count = !recorder->stacks      ? JSYM_TALLY_KINDS
                                       : recorder->takes_arcs ? JSYM_ARCS + 1
                                                              : 0;
    hold_sampler(recorder->reporter->word);
    listener->context = recorder;
    listener->reserve = jsym_recorder_reserve;
    listener->moved = jsym_recorder_moved;
    listener->freed = recorder_freed;
    return JITSYM_OK;
}

/* The process id, with a number added if this process has such a profile already. */
static void choose_profile_id(struct jsym_recorder *recorder, const char *folder)
{
    struct jsym_file_path path = {.folder = folder};
    unsigned number = 1;

    snprintf(recorder->id, sizeof recorder->id, "%d", (int)getpid());
    for (;;) {
        snprintf(path.name, sizeof path.name, "%s%s%s", recorder->prefix, recorder->id,
                 recorder->suffix);
        if (!jsym_is_taken(&path))
            break;
        snprintf(recorder->id, sizeof recorder->id, "%d-%u", (int)getpid(), ++number);
    }
    recorder->id_owner = getpid();
}

static bool write_under_own_id(const struct writing *writing)
{
    struct jsym_recorder *recorder = writing->recorder;

    /* An id is free for other copies to choose until its file is there. */
    jsym_lock_peers();
    if (recorder->id_owner != getpid())
        choose_profile_id(recorder, writing->folder);
    bool written = recorder->write(&writing->profile, writing->folder, recorder->id);
    jsym_unlock_peers();
    return written;
}

static bool run_profile_writer(struct jsym_task *task)
{
    struct writing *writing = (struct writing *)task;
    struct jsym_recorder *recorder = writing->recorder;
    bool written = false;

    if (recorder->stacks)
        recorder->stacks->name_places(&writing->profile);
    jsym_profile_name_native_code(&writing->profile);
    /* Threads write one at a time, and one that was overtaken leaves the later profile alone. */
    jsym_lock();
    bool is_latest = writing->number > recorder->latest_written;
    if (!is_latest)
        written = true;
    else if (jsym_profile_has_failed(&writing->profile))
        jsym_report_no_memory(recorder->reporter);
    else
        written = write_under_own_id(writing);
    if (written && is_latest) {
        recorder->latest_written = writing->number;
        if (recorder->takes_arcs)
            jsym_calls_skipped = writing->profile.calls_skipped;
    }
    recorder->has_failed |= !written;
    jsym_unlock();
    jsym_profile_free(&writing->profile);
    jsym_free(writing);
    return written;
}

static void report_drops(struct jsym_recorder *recorder, uint64_t nanoseconds)
{
    if (nanoseconds && !recorder->has_reported_drops)
        jsym_say(JITSYM_LOG_WARNING, "the %s output has had no room for %" PRIu64 " ms of samples",
                 recorder->reporter->word, (nanoseconds + 999999) / 1000000);
    recorder->has_reported_drops |= nanoseconds != 0;
}

bool jsym_recorder_save(void *context)
{
    struct jsym_recorder *recorder = context;

    if (recorder->has_failed)
        return false;
    size_t folder_size = strlen(recorder->folder) + 1;
    struct writing *writing = jsym_malloc(sizeof *writing + folder_size);
    if (!writing) {
        jsym_report_no_memory(recorder->reporter);
        recorder->has_failed = true;
        return false;
    }
    writing->task.run = run_profile_writer;
    writing->recorder = recorder;
    writing->number = ++recorder->profiles_taken;
    writing->profile = jsym_attribution_profile(&recorder->attribution);
    if (recorder->stacks)
        recorder->stacks->add_to_profile(&writing->profile);
    report_drops(recorder, writing->profile.dropped[JSYM_SAMPLES]);
    memcpy(writing->folder, recorder->folder, folder_size);
    jsym_queue_task(&writing->task);
    return true;
}

void jsym_recorder_close(void *context)
{
    struct jsym_recorder *recorder = context;

    jsym_sampler_release();
    if (recorder->stacks)
        recorder->stacks->release();
    jsym_attribution_free(&recorder->attribution);
    jsym_free(recorder->folder);
    recorder->folder = NULL;
}
