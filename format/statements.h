/* A record's lines and inlined calls together, as a debugger that steps and breaks needs them. */
#ifndef JSYM_STATEMENTS_H
#define JSYM_STATEMENTS_H

#include "format/record.h"

enum jsym_statement_kind {
    /* If the JIT gave the statements, more of any kind can follow at the same offset. */
    JSYM_STATEMENT,
    /* An inlined call is the first code of this line, so no row of the record marks the line's
     * start. It has no code: one of the other kinds follows at the same offset. */
    JSYM_CALLING_LINE,
    /* What follows such a call in the same line, or any row that begins none of the JIT's
     * statements. A breakpoint on the line stops elsewhere. */
    JSYM_REST_OF_LINE,
    /* The place is that of the code before. At offset 0 it is where the function begins. */
    JSYM_NO_SOURCE
};

typedef void jsym_statement_visitor(void *context, enum jsym_statement_kind kind,
                                    struct jsym_line place);

/* Visits by rising offset, from 0 on, or not at all if no code has a line. A later piece with line
 * 0 is visited even then, as steps pass through it; only there can a place have line 0. The
 * record's lines must be sound; its inlined calls and statements may be damaged. */
void jsym_visit_statements(const struct jsym_record *record, uint32_t size,
                           jsym_statement_visitor *visit, void *context);

#endif
