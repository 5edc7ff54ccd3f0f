/* Listeners hear of each function that is emitted, moved or freed. Every output of jitsym, GDB's
 * included, is one. The rules at the top of <jitsym.h> hold here too.
 *
 * This one logs all present and future functions:
 *
 *     static void log_function(void *file, const jitsym_function *function)
 *     {
 *         fprintf(file, "%s\n", jitsym_function_name(function));
 *     }
 *
 *     jitsym_listener listener = {
 *         .struct_size = sizeof listener, .context = stderr, .emitted = log_function};
 *     jitsym_add_listener(&listener, JITSYM_REPLAY, NULL);
 *
 * A callback runs on the thread that made the change, before that call returns, with the library's
 * lock held. So callbacks never run at the same time, and every listener hears every event once
 * and in the same order. A callback must return normally, and must not wait for another thread
 * that may be calling jitsym.
 *
 * From a callback you may use the jitsym_function_* calls, jitsym_for_each, jitsym_remove_listener
 * and a builder. The calls that change functions or outputs (commit, add, remove, remove_range,
 * move, configure, add_listener) do nothing there and return JITSYM_ERROR_IN_CALLBACK.
 */
#ifndef JITSYM_LISTENER_H
#define JITSYM_LISTENER_H

#include <jitsym.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Reading a function --------------------------------------------------------------------------- */

/* A function, and every string that comes from it, is valid until the callback that was given it
 * returns, and only on that thread. */
typedef struct jitsym_function jitsym_function;

JITSYM_API const char *jitsym_function_name(const jitsym_function *function);
JITSYM_API const void *jitsym_function_code(const jitsym_function *function);
JITSYM_API size_t jitsym_function_size(const jitsym_function *function);

/* Returns the file given to jitsym_declared_at and stores its line, or returns NULL and stores 0.
 */
JITSYM_API const char *jitsym_function_declared_at(const jitsym_function *function, uint32_t *line);

/* The library owns the rows that it hands out, and later releases may add fields at their ends. */
typedef struct jitsym_line_row {
    uint32_t offset; /* the row covers the code from here to the next row, or to the end */
    uint32_t line;   /* 0: no source here */
    uint32_t column;
    const char *file;      /* as the JIT gave it; NULL if `line` is 0 */
    const char *directory; /* what a relative `file` counts from; else, or if unknown, "" */
} jitsym_line_row;

/* Later releases may add kinds. */
typedef enum jitsym_rule_kind {
    JITSYM_RULE_CFA = 0,        /* CFA = reg + value */
    JITSYM_RULE_SAVED = 1,      /* the caller's reg is at CFA + value */
    JITSYM_RULE_RESTORED = 2,   /* reg has the rule that it had at entry; value is 0 */
    JITSYM_RULE_HELD = 3,       /* the caller's reg is in the register numbered value */
    JITSYM_RULE_UNDEFINED = 4,  /* the caller's reg is lost; jitsym_outermost gives this too */
    JITSYM_RULE_CFA_LOADED = 5, /* CFA = the word at reg + value, plus addend */
    JITSYM_RULE_AS_AT_ENTRY = 6 /* every rule is as it was at entry; reg and value are 0 */
} jitsym_rule_kind;

/* Unlike the other rows, this one will never grow: jitsym_unwind_check holds two. */
typedef struct jitsym_rule_row {
    uint32_t offset;
    jitsym_rule_kind kind;
    unsigned reg;
    int32_t value;
    uint32_t addend;
} jitsym_rule_row;

/* One unbroken stretch of an inlined call's code, with all that is inlined into it. */
typedef struct jitsym_inlined_row {
    uint32_t offset;
    uint32_t end;
    uint32_t depth;         /* 1: inlined into the function itself */
    uint32_t declared_line; /* 0: not given, and `declared_file` is NULL */
    uint32_t call_line;     /* where its caller calls it */
    uint32_t call_column;
    const char *name;
    const char *declared_file;
    const char *call_file;
    const char *call_directory; /* as in jitsym_line_row */
} jitsym_inlined_row;

typedef void jitsym_inlined_visitor(void *context, const jitsym_inlined_row *row);
typedef void jitsym_line_visitor(void *context, const jitsym_line_row *row);
typedef void jitsym_rule_visitor(void *context, const jitsym_rule_row *row);
typedef void jitsym_function_visitor(void *context, const jitsym_function *function);

/* Visits the line rows by rising offset, one for each offset. */
JITSYM_API void jitsym_function_lines(const jitsym_function *function, jitsym_line_visitor *visit,
                                      void *context);

/* Visits the rules by offset; those at one offset come in the order of the JIT's calls. */
JITSYM_API void jitsym_function_rules(const jitsym_function *function, jitsym_rule_visitor *visit,
                                      void *context);

/* Visits the stretches of inlined code by rising offset, each before those inside it. So a
 * stretch's caller is the latest one whose depth is one less. The call reads each row once for
 * every inlined call around it. */
JITSYM_API void jitsym_function_inlined(const jitsym_function *function,
                                        jitsym_inlined_visitor *visit, void *context);

/* Visits each function that has a byte in the range, by rising address; (NULL, SIZE_MAX) is all of
 * them. The visitor is a callback in the sense above. Called from `reserve`, it shows the functions
 * before the change, and from `settled` those after it; from an event it may show either. */
JITSYM_API jitsym_status jitsym_for_each(const void *start, size_t size,
                                         jitsym_function_visitor *visit, void *context);

/* Listening ------------------------------------------------------------------------------------ */

/* Any callback may be NULL. One call into the library makes these, in this order: `reserve` if a
 * function is to be emitted or moved; `freed` for each function that goes, by rising address;
 * `emitted` or `moved`; `settled`. The pieces of one function are freed one after the other,
 * wherever they lie; <jitsym/pieces.h> has the order in which they come. */
typedef struct jitsym_listener {
    size_t struct_size; /* sizeof(jitsym_listener) */
    void *context;      /* passed to each callback */

    void (*emitted)(void *context, const jitsym_function *function);
    /* `function` is at its new address. */
    void (*moved)(void *context, const jitsym_function *function, const void *from);
    /* The code may have been overwritten already, so do not read it. */
    void (*freed)(void *context, const jitsym_function *function);

    /* For a listener that must not lose an event: get the memory now that `function` will need. Any
     * status but JITSYM_OK refuses the change. No listener then gets an event, and the JIT's call
     * returns that status. Since another listener may refuse, an event need not follow. */
    jitsym_status (*reserve)(void *context, const jitsym_function *function);
    /* The call's events, if any, are over: the place to act once on a whole range removal. */
    void (*settled)(void *context);
} jitsym_listener;

#define JITSYM_MAX_LISTENERS 1024 /* at one time, outputs included; JITSYM_ERROR_OUT_OF_RANGE */

/* Never 0, and never used twice. */
typedef uint64_t jitsym_listener_id;

/* First give the new listener `reserve` and `emitted` for each live function, by rising address,
 * and one `settled`. No change can come in between. If it refuses one, it is not added. */
#define JITSYM_REPLAY 1u

/* Adds a copy of `listener`. `flags` is 0 or JITSYM_REPLAY. Without a replay, the listener hears
 * nothing of the past, but does hear when older functions move or are freed. The id is stored
 * before the first callback; `id` may be NULL if the listener is never to be removed. */
JITSYM_API jitsym_status jitsym_add_listener(const jitsym_listener *listener, unsigned flags,
                                             jitsym_listener_id *id);

/* Once this returns, the listener gets no more callbacks, and none is running on another thread, so
 * its context may be freed. A callback may remove any listener, even its own. */
JITSYM_API jitsym_status jitsym_remove_listener(jitsym_listener_id id);

#ifdef __cplusplus
}
#endif

#endif
