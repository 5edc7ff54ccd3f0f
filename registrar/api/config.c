#include "registrar/api/config.h"

#include "registrar/core/listeners.h"
#include "registrar/core/lock.h"
#include "registrar/core/module.h"
#include "registrar/core/tasks.h"
#include "registrar/debugger/outputs.h"
#include "registrar/listeners/outputs.h"
#include "registrar/support/report.h"
#include "registrar/support/switches.h"
#include "registrar/unwind/output.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct jsym_output left_out;

/* The first is the default. */
static const struct {
    const char *word;
    const struct jsym_output *calls;
} outputs[] = {
    {"gdb", JITSYM_WITH_GDB ? &jsym_gdb_output : &left_out},
    {"gdb-reader", JITSYM_WITH_GDB_READER ? &jsym_gdb_reader_output : &left_out},
    {"perf-map", JITSYM_WITH_PERF_MAP ? &jsym_perf_map_output : &left_out},
    {"jitdump", JITSYM_WITH_JITDUMP ? &jsym_jitdump_output : &left_out},
    {"vtune", JITSYM_WITH_VTUNE ? &jsym_vtune_output : &left_out},
    {"oprofile", JITSYM_WITH_OPROFILE ? &jsym_oprofile_output : &left_out},
    {"pprof", JITSYM_WITH_PPROF ? &jsym_pprof_output : &left_out},
    {"gprof", JITSYM_WITH_GPROF ? &jsym_gprof_output : &left_out},
    {"symbol-table", JITSYM_WITH_SYMBOL_TABLE ? &jsym_symbol_table_output : &left_out},
    {"dump", JITSYM_WITH_DUMP ? &jsym_dump_output : &left_out},
    {"stats", JITSYM_WITH_STATS ? &jsym_stats_output : &left_out},
    {"unwind", JITSYM_WITH_UNWIND ? &jsym_unwind_output : &left_out},
    {"lldb", JITSYM_WITH_LLDB ? &jsym_lldb_output : &left_out},
    {"folded", JITSYM_WITH_FOLDED ? &jsym_folded_output : &left_out},
};

enum {
    OUTPUT_COUNT = sizeof outputs / sizeof *outputs,
    DEFAULT_SET = JITSYM_WITH_GDB ? 1 : 0,
    LONGEST_QUOTE = 64
};

static struct {
    jitsym_listener_id id; /* 0: off */
    void *context;
} running[OUTPUT_COUNT];

static bool started;
static bool set_by_environment;

struct choice {
    unsigned set; /* one bit for each row of `outputs` */
    bool has_known_word;
    bool has_unknown_word;
};

/* Not strncasecmp: in a Turkish locale, "JITDUMP" would not match. */
static bool is_word(const char *text, size_t length, const char *word)
{
    for (size_t i = 0; i < length; i++)
        if ((text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]) != word[i])
            return false;
    return word[length] == '\0';
}

static void report_unknown(const char *word, size_t length)
{
    char choices[OUTPUT_COUNT * LONGEST_QUOTE];
    char quote[LONGEST_QUOTE * sizeof "\\xff"] = "";
    char *end = quote;

    /* A byte order mark or a no-break space would make a wrong word look right. */
    for (size_t i = 0; i < length && i < LONGEST_QUOTE; i++) {
        unsigned byte = (unsigned char)word[i];
        if (byte > ' ' && byte <= '~')
            *end++ = (char)byte;
        else
            end += sprintf(end, "\\x%02x", byte);
    }
    end = choices;
    for (unsigned i = 0; i < OUTPUT_COUNT; i++)
        if (outputs[i].calls != &left_out)
            end = stpcpy(stpcpy(end, outputs[i].word), ", ");
    jsym_say(JITSYM_LOG_WARNING, "JITSYM names an unknown output, \"%s\"; the choices are %soff",
             quote, choices);
}

static bool is_overlong(const char *list)
{
    return list && strnlen(list, JITSYM_MAX_OUTPUTS_LENGTH + 1) > JITSYM_MAX_OUTPUTS_LENGTH;
}

static struct choice parse_list(const char *list, void (*on_unknown)(const char *, size_t))
{
    static const char separators[] = ", \t\r\n\v\f";
    struct choice choice = {0};
    bool off = false;

    for (const char *word = list ? list : ""; *(word += strspn(word, separators));) {
        size_t length = strcspn(word, separators);
        unsigned row = 0;
        while (row < OUTPUT_COUNT && !is_word(word, length, outputs[row].word))
            row++;
        if (row < OUTPUT_COUNT) {
            choice.set |= 1u << row;
        } else if (is_word(word, length, "off")) {
            off = true;
        } else {
            choice.has_unknown_word = true;
            if (on_unknown)
                on_unknown(word, length);
        }
        word += length;
    }
    choice.has_known_word = off || choice.set;
    if (off || !choice.set)
        choice.set = off ? 0 : DEFAULT_SET;
    return choice;
}

/* Exit and fork -------------------------------------------------------------------------------- */

static bool save(unsigned row)
{
    return !running[row].id || !outputs[row].calls->save ||
           outputs[row].calls->save(running[row].context);
}

jitsym_status jsym_config_save(void)
{
    bool all_saved = true;

    for (unsigned row = 0; row < OUTPUT_COUNT; row++)
        all_saved &= save(row);
    return jsym_run_tasks() && all_saved ? JITSYM_OK : JITSYM_ERROR_OUTPUT_FAILED;
}

/* If this thread has the lock, exit was called in the middle of a change, and nothing is safe. */
static void finish_outputs(void)
{
    static bool finished;

    if (!jsym_lock())
        return;
    if (!finished) {
        finished = true;
        jsym_hold_off_cancellation();
        jsym_config_save();
        for (unsigned row = 0; row < OUTPUT_COUNT; row++)
            if (outputs[row].calls->at_exit)
                outputs[row].calls->at_exit();
    }
    jsym_unlock();
}

/* Once for each output, after it has opened: then we run before the exit handlers of a library that
 * it loaded. */
static bool arrange_to_finish(unsigned row)
{
    static bool arranged[OUTPUT_COUNT];

    if (!outputs[row].calls->at_exit && !outputs[row].calls->save)
        return true;
    if (!arranged[row])
        arranged[row] = atexit(finish_outputs) == 0;
    return arranged[row];
}

static void tell_outputs_of_fork(void)
{
    int saved_errno = errno;

    for (unsigned row = 0; row < OUTPUT_COUNT; row++)
        if (outputs[row].calls->after_fork)
            outputs[row].calls->after_fork();
    errno = saved_errno;
}

__attribute__((constructor(101))) static void install_fork_handler(void)
{
    pthread_atfork(NULL, NULL, tell_outputs_of_fork);
}

/* Turning outputs on and off ------------------------------------------------------------------- */

struct loading {
    struct jsym_task task;
    const struct jsym_output *output;
};

static bool run_loading(struct jsym_task *task)
{
    ((struct loading *)task)->output->load_libraries();
    return true;
}

static void load_libraries(unsigned set)
{
    for (unsigned row = 0; row < OUTPUT_COUNT; row++) {
        if (set >> row & 1 && !running[row].id && outputs[row].calls->load_libraries) {
            struct loading loading = {{.run = run_loading}, outputs[row].calls};
            jsym_queue_task(&loading.task);
            jsym_run_tasks();
        }
    }
}

#if JITSYM_WITH_UNWIND || JITSYM_WITH_VTUNE || JITSYM_WITH_OPROFILE
/* A thread that loads a library holds the lock that dlopen and dlsym need, and waits for any
 * dl_iterate_phdr callback. So a first call from such a callback must need neither. */
__attribute__((constructor(102))) static void preload_libraries(void)
{
    const char *list = secure_getenv("JITSYM");
    unsigned set = is_overlong(list) ? 0 : parse_list(list, NULL).set;
    int saved_errno = errno;

    for (unsigned row = 0; row < OUTPUT_COUNT; row++)
        if (set >> row & 1 && outputs[row].calls->preload)
            outputs[row].calls->preload();
    errno = saved_errno;
}
#endif

static jitsym_status refuse_left_out(unsigned row)
{
    static unsigned reported;

    if (!(reported >> row & 1))
        jsym_say(JITSYM_LOG_WARNING, "the %s output was left out of this build", outputs[row].word);
    reported |= 1u << row;
    return JITSYM_ERROR_OUTPUT_FAILED;
}

static jitsym_status turn_on(unsigned row)
{
    jitsym_listener listener = {.struct_size = sizeof listener};
    unsigned flags = JITSYM_REPLAY | JSYM_BUILT_IN |
                     (outputs[row].calls->never_cancels ? JSYM_NEVER_CANCELS : 0);
    jitsym_status status = outputs[row].calls->open(&listener);

    if (status)
        return status;
    running[row].context = listener.context;
    status = arrange_to_finish(row) ? jsym_listeners_add(&listener, flags, &running[row].id)
                                    : JITSYM_ERROR_NO_MEMORY;
    if (status)
        outputs[row].calls->close(listener.context);
    return status;
}

static void turn_off(unsigned set)
{
    for (unsigned row = 0; row < OUTPUT_COUNT; row++) {
        if (set >> row & 1 && running[row].id) {
            jsym_listeners_remove(running[row].id, JSYM_BUILT_IN);
            running[row].id = 0;
            outputs[row].calls->close(running[row].context);
        }
    }
}

/* Turns the new outputs on before the old ones go, so a debugger never lacks a function. */
static jitsym_status switch_to(unsigned set)
{
    unsigned added = 0;

    jsym_module_watch_for_exit();
    load_libraries(set);
    for (unsigned row = 0; row < OUTPUT_COUNT; row++) {
        if (!(set >> row & 1) || running[row].id)
            continue;
        jitsym_status status =
            outputs[row].calls == &left_out ? refuse_left_out(row) : turn_on(row);
        /* The JIT is not to blame for its user's JITSYM, so its call goes on without that output.
         */
        if (status && !(status == JITSYM_ERROR_OUTPUT_FAILED && set_by_environment)) {
            turn_off(added);
            return status;
        }
        added |= 1u << row;
    }
    for (unsigned row = 0; row < OUTPUT_COUNT; row++)
        if (!(set >> row & 1))
            save(row);
    turn_off(~set);
    started = true;
    jsym_run_tasks();
    return JITSYM_OK;
}

static struct choice read_environment(void)
{
    static bool reported;
    const char *list = secure_getenv("JITSYM");

    if (is_overlong(list)) {
        if (!reported)
            jsym_say(JITSYM_LOG_WARNING, "JITSYM is ignored: it is over %d bytes long",
                     JITSYM_MAX_OUTPUTS_LENGTH);
        list = NULL;
    }
    struct choice choice = parse_list(list, reported ? NULL : report_unknown);
    reported = true;
    set_by_environment = choice.has_known_word;
    return choice;
}

jitsym_status jsym_config_start(void)
{
    if (started)
        return JITSYM_OK;
    jsym_hold_off_cancellation();
    return switch_to(read_environment().set);
}

void jsym_config_stop(void)
{
    turn_off(~0u);
}

bool jsym_config_has_started(void)
{
    return started;
}

jitsym_status jsym_config_apply(const char *list)
{
    if (is_overlong(list))
        return JITSYM_ERROR_OUT_OF_RANGE;
    struct choice choice = parse_list(list, NULL);
    if (choice.has_unknown_word)
        return JITSYM_ERROR_UNKNOWN_OUTPUT;
    jsym_hold_off_cancellation();
    if (!started)
        read_environment();
    return set_by_environment ? jsym_config_start() : switch_to(choice.set);
}
