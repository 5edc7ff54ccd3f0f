/* The two ways to OProfile: through its libopagent, or by writing the file that libopagent would.
 * A sink that fails reports it and from then on does nothing. */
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
    void (*load)(const jitsym_function *function, const struct jsym_oprofile_row *rows,
                 size_t row_count);
    void (*unload)(const void *code);
    void (*close)(void);
    void (*after_fork)(void);
};

extern const struct jsym_oprofile_sink jsym_oprofile_agent;
extern const struct jsym_oprofile_sink jsym_oprofile_file;

/* Where OProfile looks for the file, below /tmp. */
#define JSYM_OPROFILE_SUBFOLDERS ".oprofile", "jitdump"

/* Call it without the library's lock. */
void jsym_load_oprofile_agent(void);
bool jsym_has_oprofile_agent(void);

#endif
