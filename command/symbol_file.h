/* From this process's registry to ELF files. */
#ifndef JSYM_SYMBOL_FILE_H
#define JSYM_SYMBOL_FILE_H

#include "registrar/support/buffer.h"
#include "registrar/symfile/image.h"

/* Makes the registry record functions, with no output and whatever JITSYM says. `listener` may be
 * NULL. Returns false if memory has run out. */
bool start_registry(const jitsym_listener *listener);

/* Whether `place` meets one of `ranges`, which are rising and disjoint. */
bool meets_any(const struct jsym_buffer *ranges, struct jsym_range place);

/* Appends the functions that lie wholly in `place` and meet none of `avoided`, by rising address.
 * They last until the registry changes. */
void list_functions(struct jsym_buffer *functions, struct jsym_range place,
                    const struct jsym_buffer *avoided);

struct symbol_file {
    const jitsym_function *functions;
    size_t count; /* at least one */
    const struct jsym_buffer *avoided;
    /* But for those that `avoided` makes necessary. With 0, the file only has DWARF, which can name
     * code in another file's sections. */
    size_t most_sections;
    uint16_t machine;
};

/* Returns 0 or an errno value. */
int write_symbol_file(const char *path, const struct symbol_file *file);

#endif
