/* The gzip format of RFC 1952, with stored blocks: framing, and no compression. */
#ifndef JSYM_GZIP_H
#define JSYM_GZIP_H

#include "registrar/support/buffer.h"

void jsym_put_gzip(struct jsym_buffer *buffer, const uint8_t *bytes, size_t length);

#endif
