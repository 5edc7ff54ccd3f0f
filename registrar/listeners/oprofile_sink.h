/* The two ways to OProfile: through its libopagent, or by writing the file that libopagent would.
 * A sink that fails reports it and from then on does nothing.
 *
 * libopagent empties the file when it opens it, takes its descriptor on trust, and prints to stdout
 * if it cannot get the lock. Where one of these would happen it steps aside, and the other sink
 * goes on with the same file. */
#ifndef JSYM_OPROFILE_SINK_H
#define JSYM_OPROFILE_SINK_H

#include "registrar/support/report.h"

#include <jitsym/listener.h>
#include <stdbool.h>

/* libopagent's struct debug_line_info. */
struct jsym_oprofile_row {
    unsigned long address;
    unsigned line;
    const char *file;
};

struct jsym_oprofile_sink {
    /* In a forked child, `describe` is called for each inherited function. */
    jitsym_status (*open)(struct jsym_reporter *reporter, jitsym_function_visitor *describe);
    /* Called before each function is added or moved. */
    void (*follow_fork)(void);
    /* These two return false if the sink has stepped aside. */
    bool (*load)(const jitsym_function *function, const struct jsym_oprofile_row *rows,
                 size_t row_count);
    bool (*unload)(const void *code);
    void (*close)(void);
    void (*after_fork)(void);
};

extern const struct jsym_oprofile_sink jsym_oprofile_agent;
extern const struct jsym_oprofile_sink jsym_oprofile_file;

/* Where OProfile looks for the file, below /tmp. */
#define JSYM_OPROFILE_SUBFOLDERS ".oprofile", "jitdump"

/* The converter holds the file's lock while it copies it. Returns false if the wait has been in
 * vain, and from then on does not wait until the lock has been free once. */
bool jsym_lock_oprofile_file(int fd);

/* Call it without the library's lock. */
void jsym_load_oprofile_agent(void);
void jsym_preload_oprofile_agent(void);
bool jsym_has_oprofile_agent(void);

#endif
