#ifndef JSYM_PPROF_PROTO_H
#define JSYM_PPROF_PROTO_H

#include "registrar/sampling/profile.h"

/* Puts the profile as pprof's profile.proto, with the names and lines inside and uncompressed. */
void jsym_put_pprof_proto(struct jsym_buffer *out, const struct jsym_profile *profile);

#endif
