/* What an output that writes a profile needs: the sampler, an attribution, and a way to name native
 * code without the library's lock. These calls need that lock. */
#ifndef JSYM_RECORDER_H
#define JSYM_RECORDER_H

#include "registrar/sampling/attribution.h"
#include "registrar/support/report.h"

#include <sys/types.h>

/* Through these, only the outputs that want stacks have them linked in. */
struct jsym_stack_calls {
    /* Stacks are recorded until the last holder lets go. A hold that fails needs no release. These
     * three need the library's lock. */
    jitsym_status (*hold)(void);
    void (*release)(void);
    void (*add_to_profile)(struct jsym_profile *profile);
    /* Names their native places. Call it without the lock. */
    void (*name_places)(struct jsym_profile *profile);
};

struct jsym_recorder {
    /* The output sets these six. `write` reports its own failure. One of its files has `id`
     * between `prefix` and `suffix` for a name. */
    struct jsym_reporter *reporter;
    const char *prefix;
    const char *suffix;
    bool (*write)(const struct jsym_profile *profile, const char *folder, const char *id);
    bool takes_arcs;
    const struct jsym_stack_calls *stacks; /* NULL: it takes samples by address, and arcs */

    char *folder; /* NULL: off */
    bool has_failed, has_reported_drops;
    uint64_t profiles_taken, latest_written; /* profiles are numbered from 1 */
    struct jsym_attribution attribution;
    pid_t id_owner; /* the process that chose `id` */
    char id[32];
};

/* Makes the recorder the listener's context, and sets `reserve`, `moved` and `freed` to these. */
jitsym_status jsym_recorder_open(struct jsym_recorder *recorder, jitsym_listener *listener);
jitsym_status jsym_recorder_reserve(void *recorder, const jitsym_function *function);
void jsym_recorder_moved(void *recorder, const jitsym_function *function, const void *from);

/* Leaves a task that writes the profile. Returns false if it cannot. */
bool jsym_recorder_save(void *recorder);

/* Does not save. */
void jsym_recorder_close(void *recorder);

#endif
