/* Where the analysis meets the public calls. */
#ifndef JSYM_INFER_HOST_H
#define JSYM_INFER_HOST_H

#include "registrar/infer/given.h"

extern const struct jsym_machine *const jsym_host_machine;

/* What a public call was given. */
struct jsym_request {
    const void *code;
    size_t size;
    bool has_entries, is_check;
    const uint32_t *offsets; /* of the entries */
    size_t count;
    struct jsym_buffer rules, entries; /* start out empty */
};

/* Checks the request, whose rules have been copied, and analyses this process's code. On success,
 * end the analysis before the request. */
jitsym_status jsym_analyse_request(struct jsym_analysis *a, struct jsym_request *request);
void jsym_end_request(struct jsym_request *request);

/* The rule that puts `reg` in this home. */
jitsym_rule_row jsym_rule_for(const struct jsym_machine *machine, const struct jsym_row *entry,
                              uint32_t offset, unsigned reg, struct jsym_home home);

#endif
