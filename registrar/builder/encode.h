/* The first step of a commit: from a builder to what api/install.h takes. It needs no lock. */
#ifndef JSYM_ENCODE_H
#define JSYM_ENCODE_H

#include "registrar/api/install.h"
#include "registrar/builder/builder.h"

jitsym_status jsym_check_code(const void *code, size_t size);

/* The builder's own error, if it has one, and else that of the code. `b` may be NULL. */
jitsym_status jsym_check_builder(const jitsym_builder *b, const void *code, size_t size);

enum { JSYM_USUAL_WORKSPACE = 2048 };

/* Takes an open builder and checked code, once. The result points into the builder, and into
 * `workspace` if that is given and is enough. Whatever the status, free `encoded->allocation`. */
jitsym_status jsym_encode(jitsym_builder *b, const void *code, size_t size,
                          uint8_t workspace[JSYM_USUAL_WORKSPACE], struct jsym_encoded *encoded);

#endif
