/* Unwind rules for HotSpot's code on x86-64. Elsewhere these add none, and debuggers guess. */
#ifndef JSYM_JVMTI_FRAMES_H
#define JSYM_JVMTI_FRAMES_H

#include <jitsym.h>
#include <stdbool.h>

void describe_method_frame(jitsym_builder *b, const uint8_t *code, uint32_t size);
void describe_stub_frame(jitsym_builder *b, const char *name, const uint8_t *code, uint32_t size);

#endif
