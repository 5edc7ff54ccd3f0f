/* Names and paths as the profilers' files hold them. */
#ifndef JSYM_TEXT_H
#define JSYM_TEXT_H

#include "registrar/support/buffer.h"

#include <jitsym/listener.h>

/* Puts the name, with no NUL, and with each control character spelled as in C: "\x0a". */
void jsym_put_printable(struct jsym_buffer *buffer, const char *name);

/* Puts "first second name", with the numbers in bare hex and the name made printable. */
void jsym_put_listing_entry(struct jsym_buffer *buffer, uint64_t first, uint64_t second,
                            const char *name);

/* Puts the row's file, joined to its directory, and a NUL. The row must have a file. */
void jsym_put_source_path(struct jsym_buffer *buffer, const jitsym_line_row *row);

#endif
