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
 * registers later. They still serve debuggers, profilers and jitsym_step.
 *
 * Frame data that you give to __register_frame or _U_dyn_register stays in force. jitsym skips a
 * libgcc that already has your FDE for a function, and skips every unwinder if that FDE has a
 * personality routine, so that your handlers run. Follow these rules:
 * - Register the FDE before the commit, or make this call. Otherwise jitsym's FDE hides yours, and
 *   libgcc 13.1 and 13.2 can abort.
 * - Deregister the FDE and remove the function before you reuse the memory. After a move, jitsym
 *   assumes that your FDE moved too.
 * - Give an FDE to, or omit, every function that lies between two FDEs of one registration. libgcc
 *   treats that whole range as yours, and would lose some of your functions. */
JITSYM_API void jitsym_omit_from_unwind(jitsym_builder *b);

/* Visits the rules given so far, as jitsym_function_rules would, or returns the builder's error.
 * The visitor must not use the builder. */
JITSYM_API jitsym_status jitsym_builder_rules(jitsym_builder *b, jitsym_rule_visitor *visit,
                                              void *context);

#ifdef __cplusplus
}
#endif

#endif
