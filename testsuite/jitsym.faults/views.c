#include "testsuite/jitsym.faults/views.h"

#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/random.h"
#include "testsuite/unit/support/require.h"

#include <dlfcn.h>
#include <jitsym/group.h>
#include <jitsym/lookup.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FUNCTIONS = 128 };

struct views views = {.outputs = "off"};

static struct live_function {
    const char *code;
    char name[32];
    const void *object; /* which debuggers get in its place */
    jitsym_group_id group;
    bool has_rules;
} live[MOST_FUNCTIONS];
static size_t live_count;
static uint64_t digest;

static bool is_on(const char *word)
{
    size_t length = strlen(word);

    for (const char *at = views.outputs; (at = strstr(at, word)); at += length)
        if (!at[length] || at[length] == ',')
            return true;
    return false;
}

/* The registry --------------------------------------------------------------------------------- */

static void mix(uint64_t value)
{
    digest = scramble(digest + value + 1);
}

static void mix_text(const char *text)
{
    for (; text && *text; text++)
        mix((uint8_t)*text);
}

static void mix_line(void *context, const jitsym_line_row *row)
{
    (void)context;
    mix((uint64_t)row->offset << 32 | row->line);
    mix_text(row->file ? basename(row->file) : NULL);
    REQUIRE(!row->file || !strstr(row->file, "/jitsym-src-") || access(row->file, R_OK) == 0,
            "%s has gone", row->file);
}

static void mix_rule(void *function, const jitsym_rule_row *row)
{
    ((struct live_function *)function)->has_rules = true;
    mix((uint64_t)row->offset << 32 | row->kind << 16 | row->reg);
    mix((uint64_t)row->value);
}

static void mix_inlined(void *context, const jitsym_inlined_row *row)
{
    (void)context;
    mix((uint64_t)row->offset << 32 | row->end);
    mix_text(row->name);
}

static void note_function(void *context, const jitsym_function *function)
{
    REQUIRE(live_count < MOST_FUNCTIONS, "too many functions");
    struct live_function *noted = &live[live_count++];
    const char *code = jitsym_function_code(function);
    size_t first_of_group = 0;

    *noted = (struct live_function){.code = code,
                                    .object = jitsym_function_object(function, NULL, NULL),
                                    .group = jitsym_group_at(code)};
    snprintf(noted->name, sizeof noted->name, "%s", jitsym_function_name(function));
    while (live[first_of_group].group != noted->group)
        first_of_group++;
    mix(2 * first_of_group + !noted->group);
    mix((uintptr_t)code);
    mix(jitsym_function_size(function));
    mix_text(jitsym_function_name(function));
    jitsym_function_lines(function, mix_line, context);
    jitsym_function_rules(function, mix_rule, noted);
    jitsym_function_inlined(function, mix_inlined, context);
}

/* The outputs ---------------------------------------------------------------------------------- */

static const struct live_function *require_live(const void *code, const char *name)
{
    size_t i = 0;

    while (i < live_count && live[i].code != code)
        i++;
    REQUIRE(i < live_count && !strncmp(name, live[i].name, strlen(live[i].name)),
            "%.20s is shown but not registered", name);
    return &live[i];
}

static void audit_debuggers(unsigned outputs)
{
    unsigned times_shown[MOST_FUNCTIONS] = {0};

    for (const struct jit_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next) {
        enum symfile_kind kind = kind_of(entry);
        bool is_object = false;
        for (size_t i = 0; i < live_count; i++) {
            is_object |= live[i].object == entry->symfile;
            times_shown[i] += live[i].object == entry->symfile ? outputs : 0;
        }
        bool is_supplement = ((const Elf64_Ehdr *)entry->symfile)->e_phnum;
        if (is_object || is_supplement || kind == SYMFILE_COMPACT)
            continue;
        struct elf elf = parse_elf(entry->symfile);
        for (const Elf64_Sym *s = elf.symbols; s < elf.symbols + elf.symbol_count; s++)
            if (s->st_shndx != SHN_UNDEF)
                times_shown[require_live((void *)s->st_value, elf.symbol_names + s->st_name) -
                            live]++;
    }
    for (size_t i = 0; i < live_count; i++)
        REQUIRE(times_shown[i] == outputs, "debuggers see %s %u times", live[i].name,
                times_shown[i]);
}

static void audit_lookup(void)
{
    for (size_t i = 0; i < live_count; i++) {
        jitsym_location location = {.struct_size = sizeof location};
        char storage[4096];
        REQUIRE(!jitsym_lookup(live[i].code, &location, storage, sizeof storage),
                "lookup misses %s", live[i].name);
        require_live(location.code, location.name);
    }
}

extern const struct symbol_table {
    void *next;
    const struct {
        const char *name, *code;
        intptr_t size;
    } * entries;
    uint32_t count;
} * __jitSymbolTable;

static void audit_symbol_table(size_t expected)
{
    size_t count = __jitSymbolTable ? __jitSymbolTable->count : 0;

    REQUIRE(count == expected, "the symbol table has %zu of %zu", count, expected);
    for (size_t i = 0; i < count; i++)
        require_live(__jitSymbolTable->entries[i].code, __jitSymbolTable->entries[i].name);
}

static void *symbol_if_loaded(const char *library, const char *name)
{
    void *handle = library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return handle ? dlsym(handle, name) : NULL;
}

/* With these two, the unwind output serves LLVM's libunwind as well as libgcc. */
static long llvm_fdes;

void __unw_add_dynamic_fde(uintptr_t fde)
{
    llvm_fdes += fde != 0;
}

void __unw_remove_dynamic_fde(uintptr_t fde)
{
    llvm_fdes -= fde != 0;
}

static void audit_unwinder(void)
{
    const void *(*find)(const void *, void *) =
        symbol_if_loaded("libgcc_s.so.1", "_Unwind_Find_FDE");
    void *bases[3];

    for (size_t i = 0; i < live_count; i++)
        REQUIRE(find && !find(live[i].code, bases) == !live[i].has_rules,
                "libgcc is wrong about %s", live[i].name);
}

/* An output that has said that it is off may have fewer. */
static void audit_vtune(long expected)
{
    const long *methods = symbol_if_loaded(getenv("INTEL_JIT_PROFILER64"), "live_methods");
    struct stat said;

    REQUIRE(fstat(STDERR_FILENO, &said) == 0, "no stderr");
    REQUIRE(!methods || (*methods <= expected && *methods >= (said.st_size ? 0 : expected)),
            "VTune has %ld methods of %ld", *methods, expected);
}

uint64_t audit_views(void)
{
    live_count = digest = 0;
    jitsym_for_each(NULL, SIZE_MAX, note_function, NULL);
    audit_debuggers(is_on("gdb") + is_on("gdb-reader") + is_on("lldb"));
    audit_symbol_table(is_on("symbol-table") ? live_count : 0);
    audit_vtune(is_on("vtune") ? (long)live_count : 0);
    if (is_on("unwind"))
        audit_unwinder();
    else
        REQUIRE(!llvm_fdes, "libunwind keeps %ld FDEs", llvm_fdes);
    if (views.has_lookup)
        audit_lookup();
    return digest;
}
