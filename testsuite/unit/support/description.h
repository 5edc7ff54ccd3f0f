/* Seeded random functions, and what the public header says that they mean. */
#ifndef UNIT_DESCRIPTION_H
#define UNIT_DESCRIPTION_H

#include <jitsym/listener.h>
#include <stdbool.h>

enum { SOURCE_FILE_COUNT = 300, REGISTER_COUNT = JITSYM_X86_64_XMM15 + 1 };

/* All that is needed to make a function's description again. Its name starts with "f<id>". */
struct function {
    uintptr_t start;
    uint32_t size;
    uint32_t id : 31;
    uint32_t wild : 1; /* extreme values are the rule, not the exception */
};

/* The source of the code from `offset` on. */
struct place {
    uint32_t offset;
    uint32_t line;
    uint32_t column;
    const char *file;
};

struct frame {
    unsigned cfa_reg;
    int64_t cfa_distance;
    bool saved[REGISTER_COUNT];
    int64_t from_cfa[REGISTER_COUNT];
};

/* Rows are in the order of the calls. */
struct description {
    uint32_t size;
    char *name;
    struct place declared;
    struct place *lines;
    size_t line_count;
    jitsym_rule_row *rules;
    size_t rule_count;
};

/* Some of the paths are relative, unless a folder was chosen before the first description. */
void choose_source_folder(const char *folder);
const char *source_file(unsigned number);

struct description describe(struct function function);
void free_description(struct description *description);
jitsym_status commit_function(struct function function);

uint32_t id_in_name(const char *name);

struct place place_at(const struct description *description, uint32_t offset);
struct frame frame_at(const jitsym_rule_row *rules, size_t count, uint32_t offset);

#endif
