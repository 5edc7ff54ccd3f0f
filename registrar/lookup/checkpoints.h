/* Lines and rules can only be decoded from the start. So a long function's copy ends in
 * checkpoints, which hold the decoder's state at even distances; a short one has none. */
#ifndef JSYM_CHECKPOINTS_H
#define JSYM_CHECKPOINTS_H

#include "format/rules.h"
#include "registrar/lookup/copies.h"

/* The distances, in encoded bytes. A row takes one to four, and a rule two or three. */
enum { JSYM_LINE_STRETCH = 128, JSYM_RULE_STRETCH = 256 };

static inline size_t jsym_line_checkpoints(const jitsym_function *function)
{
    return (function->record_length - function->lines) / JSYM_LINE_STRETCH;
}

/* The room that they need after the record. These two need the library's lock. */
size_t jsym_checkpoint_bytes(const jitsym_function *function);
void jsym_set_checkpoints(struct jsym_copy *copy);

/* The rest are async-signal-safe. */

/* Moves a new reader on to a row at or below `offset`. Returns false if it stays where it is. */
bool jsym_skip_lines(const struct jsym_copy *copy, uint32_t offset, struct jsym_line_reader *lines);

/* jsym_rules_at, for a copy that has rules. */
bool jsym_copy_rules_at(const struct jsym_copy *copy, uint32_t offset,
                        struct jsym_frame_rules *rules);

#endif
