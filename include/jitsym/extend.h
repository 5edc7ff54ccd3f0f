/* For libraries that add calls to the builder, as libjitsym-infer does. The rules at the top of
 * <jitsym.h> hold here too. */
#ifndef JITSYM_EXTEND_H
#define JITSYM_EXTEND_H

#include <jitsym/listener.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zero if the builder ignores what it is told, because it has failed or jitsym is off. Costly work
 * can then be left undone. */
JITSYM_API int jitsym_is_recording(const jitsym_builder *b);

/* Makes `status` the error that jitsym_commit returns, if the builder is recording. JITSYM_OK has
 * no effect. */
JITSYM_API void jitsym_fail(jitsym_builder *b, jitsym_status status);

/* Keeps the function out of the "unwind" output, where its rules would hide frame data that the JIT
 * registers later. They still serve debuggers, profilers and jitsym_step. */
JITSYM_API void jitsym_omit_from_unwind(jitsym_builder *b);

/* Visits the rules given so far, as jitsym_function_rules would, or returns the builder's error.
 * The visitor must not use the builder. */
JITSYM_API jitsym_status jitsym_builder_rules(jitsym_builder *b, jitsym_rule_visitor *visit,
                                              void *context);

#ifdef __cplusplus
}
#endif

#endif
