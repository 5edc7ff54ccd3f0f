/* Unwind rules from a copy of a function's code. In a build without libjitsym-infer, and for more
 * than LARGEST_INFERRED bytes, these add no rules. */
#ifndef JSYM_COMMAND_INFERENCE_H
#define JSYM_COMMAND_INFERENCE_H

#include <jitsym.h>

enum { LARGEST_INFERRED = 1 << 20 };

/* A gap is marked as outermost. */
void infer_rules(jitsym_builder *b, const uint8_t *code, size_t size);

/* A gap gets the frame that GDB would guess without rules, so that no backtrace ends there. */
void infer_rules_or_guess(jitsym_builder *b, const uint8_t *code, size_t size);

/* The standard frame, from `offset` on. This one needs no code and no libjitsym-infer. */
void assume_frame_pointer(jitsym_builder *b, uint32_t offset);

#endif
