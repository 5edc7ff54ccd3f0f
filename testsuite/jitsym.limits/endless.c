/* Gives each call more than its limit, under a cap on memory that such input would burst if it were
 * all taken. Sizes that are only claimed come with a pointer to no memory, so a call that started
 * on its input would crash. Prints one line for each case. */
#include "bench/large_functions.h"
#include "testsuite/lib/jit.h"

#include <elf.h>
#include <jitsym/pieces.h>
#include <jitsym/profile.h>
#include <jitsym/source.h>
#include <jitsym/stackmap.h>
#include <jitsym/stats.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { MEMORY_CAP = 1 << 30, SIZE = 1 << 26, MANY_NAMES = 1 << 15 };

static const char *const nowhere = (const char *)UINT64_C(0x200000000000);
static char long_text[JITSYM_MAX_NAME_LENGTH + 2];
static const char *const longest_name = long_text + 1;

static void expect(const char *what, jitsym_status status, jitsym_status wanted)
{
    jitsym_stats stats = {.struct_size = sizeof stats};

    require_ok(jitsym_get_stats(&stats));
    printf("%s %s: %s\n", status == wanted && !stats.total_functions ? "refused" : "WRONG", what,
           jitsym_strerror(status));
    fflush(stdout);
}

static void try_dimensions(void)
{
    for (const struct dimension *dimension = dimensions; dimension->name; dimension++)
        expect(dimension->name, commit_large_function(dimension, dimension->limit + 1, nowhere),
               dimension->past_the_limit);
}

/* Each of these would come to 2 GiB. */
static void try_names(void)
{
    jitsym_types *types = jitsym_types_create();
    jitsym_type *word = jitsym_signed_type(types, "word", 8);
    jitsym_type *choices = jitsym_enum_type(types, "choices", word);
    jitsym_builder *b = jitsym_begin("f");
    jitsym_status status = JITSYM_OK;

    for (int i = 0; i < MANY_NAMES; i++)
        jitsym_local(b, JITSYM_FUNCTION_SCOPE, longest_name, word);
    expect("names of variables", jitsym_commit(b, nowhere, SIZE), JITSYM_ERROR_TOO_MUCH_TEXT);
    for (int i = 0; i < MANY_NAMES && !status; i++)
        status = jitsym_add_enumerator(choices, longest_name, i);
    expect("names of members", status, JITSYM_ERROR_TOO_MUCH_TEXT);
    expect("names of types", jitsym_type_status(jitsym_named_type(types, longest_name, word)),
           JITSYM_ERROR_TOO_MUCH_TEXT);
    jitsym_types_release(types);
}

/* Each return to the deepest block starts a stretch in every one around it. */
static void try_stretches(void)
{
    jitsym_builder *b = jitsym_begin("f");
    jitsym_scope deepest = JITSYM_FUNCTION_SCOPE;

    for (int i = 0; i < JITSYM_MAX_NESTING; i++)
        deepest = jitsym_block(b, deepest);
    for (uint32_t i = 0; i < JITSYM_MAX_ROWS / 2; i++)
        jitsym_enter_scope(b, i, i % 2 ? deepest : JITSYM_FUNCTION_SCOPE);
    expect("stretches of scopes", jitsym_commit(b, nowhere, SIZE), JITSYM_ERROR_TOO_MANY_ROWS);
}

static jitsym_status repeat_in_pieces(int variables, const char *name)
{
    jitsym_piece pieces[JITSYM_MAX_PIECES];
    jitsym_types *types = jitsym_types_create();
    jitsym_type *word = jitsym_signed_type(types, "word", 8);
    jitsym_builder *b = jitsym_begin("f");

    for (int i = 0; i < variables; i++)
        jitsym_local(b, JITSYM_FUNCTION_SCOPE, name, word);
    for (int i = 0; i < JITSYM_MAX_PIECES; i++)
        pieces[i] = (jitsym_piece){nowhere + i, 1};
    jitsym_types_release(types);
    return jitsym_commit_pieces(b, pieces, JITSYM_MAX_PIECES);
}

/* All the symbols share one name. */
static jitsym_status add_object_of(size_t functions, const char *name)
{
    struct object {
        Elf64_Ehdr header;
        Elf64_Shdr sections[4];
        char names[sizeof long_text];
        Elf64_Sym symbols[];
    };
    size_t table_size = (functions + 1) * sizeof(Elf64_Sym);
    struct object *object = calloc(1, sizeof *object + table_size);
    extern const Elf64_Ehdr __ehdr_start;

    require(object, "calloc");
    object->header = __ehdr_start;
    object->header.e_type = ET_REL;
    object->header.e_phnum = 0;
    object->header.e_shoff = offsetof(struct object, sections);
    object->header.e_shnum = 4;
    object->header.e_shstrndx = 2;
    object->sections[1] = (Elf64_Shdr){.sh_type = SHT_NOBITS,
                                       .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                       .sh_addr = (uintptr_t)nowhere,
                                       .sh_size = SIZE};
    object->sections[2] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                       .sh_offset = offsetof(struct object, names),
                                       .sh_size = sizeof object->names};
    object->sections[3] = (Elf64_Shdr){.sh_type = SHT_SYMTAB,
                                       .sh_offset = offsetof(struct object, symbols),
                                       .sh_size = table_size,
                                       .sh_link = 2,
                                       .sh_entsize = sizeof(Elf64_Sym)};
    memcpy(object->names + 1, name, strlen(name) + 1);
    for (size_t i = 1; i <= functions; i++)
        object->symbols[i] = (Elf64_Sym){1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, i, 1};
    jitsym_status status = jitsym_add_object(object, sizeof *object + table_size);
    free(object);
    return status;
}

static void try_groups_and_objects(void)
{
    const size_t too_large = (size_t)JITSYM_MAX_OBJECT_SIZE + 1;
    jitsym_group group = {.struct_size = sizeof group,
                          .object = nowhere,
                          .object_size = too_large,
                          .flags = JITSYM_SHOW_OBJECT};
    jitsym_stackmap *map;

    expect("a group's object", jitsym_commit_group(&group, NULL), JITSYM_ERROR_OBJECT_TOO_LARGE);
    group =
        (jitsym_group){.struct_size = sizeof group, .member_count = JITSYM_MAX_GROUP_MEMBERS + 1};
    group.members = calloc(group.member_count, sizeof *group.members);
    expect("a group's members", jitsym_commit_group(&group, NULL), JITSYM_ERROR_OUT_OF_RANGE);
    free((void *)group.members);

    expect("an object", jitsym_add_object(nowhere, too_large), JITSYM_ERROR_OBJECT_TOO_LARGE);
    expect("an object's functions", add_object_of(JITSYM_MAX_GROUP_MEMBERS + 1, "f"),
           JITSYM_ERROR_OUT_OF_RANGE);
    expect("an object's names", add_object_of(MANY_NAMES, longest_name),
           JITSYM_ERROR_TOO_MUCH_TEXT);
    expect("a stack map", jitsym_stackmap_parse(nowhere, too_large, &map),
           JITSYM_ERROR_OBJECT_TOO_LARGE);
    expect("a stack map's object", jitsym_stackmap_from_object(nowhere, too_large, NULL, &map),
           JITSYM_ERROR_OBJECT_TOO_LARGE);
}

static void try_the_rest(void)
{
    const jitsym_listener listener = {.struct_size = sizeof listener};
    jitsym_source *source;

    expect("a source", jitsym_add_source("s", nowhere, JITSYM_MAX_SOURCE_SIZE + 1, &source),
           JITSYM_ERROR_OUT_OF_RANGE);
    expect("a list of outputs", jitsym_configure(long_text), JITSYM_ERROR_OUT_OF_RANGE);
    expect("arcs", jitsym_start_arcs(JITSYM_MAX_ARCS + 1), JITSYM_ERROR_OUT_OF_RANGE);
    expect("a sample rate", jitsym_start_sampling(JITSYM_MAX_SAMPLE_RATE + 1),
           JITSYM_ERROR_OUT_OF_RANGE);
    for (int i = 1; i < JITSYM_MAX_LISTENERS; i++) /* the gdb output is the first */
        require_ok(jitsym_add_listener(&listener, 0, NULL));
    expect("listeners", jitsym_add_listener(&listener, 0, NULL), JITSYM_ERROR_OUT_OF_RANGE);
}

int main(void)
{
    _Static_assert(JITSYM_MAX_OUTPUTS_LENGTH == JITSYM_MAX_NAME_LENGTH, "one text serves both");
    memset(long_text, 'x', sizeof long_text - 1);
    setenv("JITSYM", long_text, 1);
    require(setrlimit(RLIMIT_AS, &(struct rlimit){MEMORY_CAP, MEMORY_CAP}) == 0, "setrlimit");

    try_dimensions();
    try_names();
    try_stretches();
    expect("variables in pieces", repeat_in_pieces(JITSYM_MAX_ROWS / 8, "v"),
           JITSYM_ERROR_TOO_MANY_ROWS);
    expect("names in pieces", repeat_in_pieces(100, longest_name), JITSYM_ERROR_TOO_MUCH_TEXT);
    try_groups_and_objects();
    try_the_rest();
    require_ok(add_object_of(2, "the library still works"));
    puts("done");
    return 0;
}
