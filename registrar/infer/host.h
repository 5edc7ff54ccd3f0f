/* Where the analysis meets the public calls. */
#ifndef JSYM_INFER_HOST_H
#define JSYM_INFER_HOST_H

#include "registrar/infer/analysis.h"

extern const struct jsym_machine *const jsym_host_machine;

/* Checks the range and analyses this process's code. On success, end the analysis. */
jitsym_status jsym_analyse_host_code(struct jsym_analysis *a, const void *code, size_t size);

void jsym_entry_row(const struct jsym_machine *machine, struct jsym_row *row);

/* The rule that puts `reg` in this home. */
jitsym_rule_row jsym_rule_for(const struct jsym_machine *machine, const struct jsym_row *entry,
                              uint32_t offset, unsigned reg, struct jsym_home home);

#endif
