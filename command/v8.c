#include "command/v8.h"

#include <string.h>

enum v8_kind v8_kind_of(const char *name)
{
    static const struct {
        const char *prefix;
        enum v8_kind kind;
    } tags[] = {{"JS:", V8_OTHER_JAVASCRIPT},       {"LazyCompile:", V8_OTHER_JAVASCRIPT},
                {"Function:", V8_OTHER_JAVASCRIPT}, {"InterpretedFunction:", V8_OTHER_JAVASCRIPT},
                {"Script:", V8_OTHER_JAVASCRIPT},   {"Eval:", V8_OTHER_JAVASCRIPT},
                {"Builtin:", V8_BUILTIN},           {"BytecodeHandler:", V8_BUILTIN}};

    for (size_t i = 0; i < sizeof tags / sizeof *tags; i++) {
        size_t length = strlen(tags[i].prefix);
        if (strncmp(name, tags[i].prefix, length) == 0)
            return name[length] == '^'   ? V8_BASELINE
                   : name[length] == '~' ? V8_INTERPRETED
                                         : tags[i].kind;
    }
    return NOT_V8;
}
