/* Full comparisons of the library's state with a model. */
#ifndef UNIT_AUDIT_H
#define UNIT_AUDIT_H

#include "testsuite/unit/support/model.h"

/* What jitsym_for_each and the accessors show. */
void audit_registry(const struct model *model);

/* The descriptor's list must be well formed, and describe each function once for each debugger
 * output in `outputs`, a list as for jitsym_configure. */
void audit_symfiles(const struct model *model, const char *outputs);

#endif
