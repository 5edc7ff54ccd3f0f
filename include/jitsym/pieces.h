/* A function in several pieces, such as a hot part and a cold part with other code between them.
 *
 * Describe it with one builder, as if the pieces lay end to end in the order that you list them:
 * the first byte of the second piece has the offset pieces[0].size. As always, a line or a rule
 * holds from its offset on, so it carries over into the next piece until you state another. So do
 * scopes and locations. If a piece ends in an epilogue, state the frame again in the next.
 *
 * Afterwards, the pieces live and die together. jitsym_remove of any piece's address forgets them
 * all, and so does a range, a commit or a move that overlaps any. jitsym_move moves the one piece
 * that starts at `from`, and returns JITSYM_ERROR_PIECES_OVERLAP if that would land on another.
 *
 * Listeners see each piece as a function of the same name, with offsets from the piece's start.
 * The rules at the top of <jitsym.h> hold here too.
 *
 * In debuggers:
 * - GDB takes each piece for a frame, so a `watch` on a local ends when control leaves the piece.
 *   Watch its address instead.
 * - `disassemble f` shows only the first piece, and later ones are labelled f.cold. With the
 *   reader, GDB 18 shows that name in backtraces too, because `break f` would otherwise stop there.
 * - In LLDB, a breakpoint by name stops in every piece. Set it by line instead. */
#ifndef JITSYM_PIECES_H
#define JITSYM_PIECES_H

#include <jitsym.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITSYM_MAX_PIECES 256 /* JITSYM_ERROR_TOO_MANY_PIECES */

/* This structure will never grow. */
typedef struct jitsym_piece {
    const void *code;
    size_t size;
} jitsym_piece;

/* jitsym_commit for `count` pieces, at any addresses. The first begins with the function's entry.
 * JITSYM_MAX_CODE_SIZE limits the sum of the sizes. Scopes, variables, locations and their names
 * count against their limits once for each piece.
 *
 * It registers all the pieces or none. Listeners first get `reserve` and `settled` for every
 * piece, so that a refusal changes nothing, and then the events of one commit for each, the entry
 * last. If memory runs out only then, the pieces so far are freed again, and the functions that
 * they overlapped come back, as after a failed jitsym_commit_group. */
JITSYM_API jitsym_status jitsym_commit_pieces(jitsym_builder *b, const jitsym_piece *pieces,
                                              size_t count);

#ifdef __cplusplus
}
#endif

#endif
