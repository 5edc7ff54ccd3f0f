/* What commit.c and commit_pieces.c share. */
#ifndef JSYM_COMMIT_H
#define JSYM_COMMIT_H

#include "registrar/builder/builder.h"
#include "registrar/core/function.h"

jitsym_status jsym_check_code(const void *code, size_t size);

/* Encodes and registers, or with JSYM_IS_PIECE calls jsym_keep_piece. Does not end the builder. */
jitsym_status jsym_commit_open_builder(jitsym_builder *b, const void *code, size_t size);

/* Copies the record, and on success takes over its references to shared items. */
jitsym_status jsym_keep_piece(const jitsym_builder *b, const jitsym_function *piece);

#endif
