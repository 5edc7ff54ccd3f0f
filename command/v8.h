/* V8's code, known by its names. It all keeps the frame pointer, but a baseline function has a
 * callee build its frame, which inference cannot see. */
#ifndef JSYM_V8_H
#define JSYM_V8_H

enum v8_kind { NOT_V8, V8_BUILTIN, V8_BASELINE, V8_INTERPRETED, V8_OTHER_JAVASCRIPT };

enum { V8_CODE_ALIGNMENT = 32 };

enum v8_kind v8_kind_of(const char *name);

#endif
