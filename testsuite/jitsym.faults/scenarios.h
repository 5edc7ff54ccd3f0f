/* Scripts of calls, between them all of the public ones that can meet a fault. */
#ifndef FAULTS_SCENARIOS_H
#define FAULTS_SCENARIOS_H

#include <jitsym.h>
#include <stdbool.h>

/* One change, which can be tried again if it fails. */
typedef jitsym_status step(void);

struct scenario {
    const char *outputs;
    step *const *steps; /* up to a NULL */
    /* JITSYM chooses the outputs, and the process exits with its functions still there. */
    bool exits_abruptly;
    bool has_libopagent;
    /* What is kept by design until the process ends. */
    long blocks, mappings, descriptors;
};

extern step *const changes[],
    *const overlaps[], *const switches[], *const lookups[], *const events[],
                                                                *const profiles[],
                                                                    *const sources[],
                                                                        *const objects[],
                                                                            *const inference[],
                                                                                *const crowds[],
                                                                                    *const idling[];

/* Call it once, before any step. `folder` holds the objects. */
void prepare_scenario(const struct scenario *scenario, const char *folder);

/* Removes every function and turns every output off. */
jitsym_status tear_down(void);

#endif
