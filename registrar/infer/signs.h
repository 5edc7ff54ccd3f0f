/* What instructions show of the frame that they run in, where no path is seen to lead to them. */
#ifndef JSYM_INFER_SIGNS_H
#define JSYM_INFER_SIGNS_H

#include "registrar/infer/analysis.h"

/* A landing pad starts by putting the exception away. A function's entry could neither overwrite a
 * register that it has not saved nor take anything from one that carries no argument. */
bool jsym_starts_as_pad(const struct jsym_analysis *a, const struct jsym_block *block);

/* The same, where what it puts away is what a callee returns or throws. */
bool jsym_keeps_result(const struct jsym_analysis *a, const struct jsym_block *block);

/* Whether a block overwrites a callee-saved register or makes a call, although nothing has been
 * pushed since the block `start`. */
bool jsym_needs_frame(const struct jsym_analysis *a, uint32_t start, const struct jsym_block *block,
                      const struct jsym_state *at_end);

/* For each block, whether the code from there on may pass on an exception that it starts with, as a
 * landing pad must. The caller frees it. NULL if memory has run out. */
bool *jsym_find_possible_pads(const struct jsym_analysis *a);

/* Whether the block last pushes an address in the function, as a call by `push` and `jmp` does. */
bool jsym_pushes_label(const struct jsym_analysis *a, const struct jsym_block *block);

/* Whether the block's call comes after a push, and is followed by dropping what was pushed. */
bool jsym_pushes_arguments(const struct jsym_analysis *a, const struct jsym_block *block);

/* Whether `layout` is only the one that a block was given, with arguments on top. */
bool jsym_adds_arguments(const struct jsym_analysis *a, const struct jsym_layout *layout,
                         uint32_t block);

#endif
