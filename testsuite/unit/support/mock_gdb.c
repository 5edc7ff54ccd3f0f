#include "testsuite/unit/support/mock_gdb.h"

#include "reader/symbols.h"
#include "reader/unwind.h"
#include "testsuite/unit/support/random.h"
#include "testsuite/unit/support/require.h"

/* Symbols -------------------------------------------------------------------------------------- */

struct gdb_object {
    size_t open_symtabs;
};

struct gdb_symtab {
    struct gdb_object *object;
    size_t blocks;
    uint64_t start;
    uint64_t end;
    bool has_lines;
};

static struct mock_reading reading;
static size_t objects_opened;
static size_t objects_closed;

static struct gdb_object *open_object(struct gdb_symbol_callbacks *gdb)
{
    (void)gdb;
    objects_opened++;
    return zeroed(1, sizeof(struct gdb_object));
}

static struct gdb_symtab *open_symtab(struct gdb_symbol_callbacks *gdb, struct gdb_object *object,
                                      const char *file)
{
    struct gdb_symtab *symtab = zeroed(1, sizeof *symtab);

    (void)gdb;
    REQUIRE(strlen(file) > 0, "a symbol table has no file name");
    symtab->object = object;
    object->open_symtabs++;
    return symtab;
}

static struct gdb_block *open_block(struct gdb_symbol_callbacks *gdb, struct gdb_symtab *symtab,
                                    struct gdb_block *parent, GDB_CORE_ADDR start,
                                    GDB_CORE_ADDR end, const char *name)
{
    (void)gdb;
    REQUIRE(!parent && strlen(name) > 0, "a block is no named function");
    REQUIRE(symtab->end <= start && (start < end || (start == end && !strcmp(name, "<call>"))),
            "a block is empty or overlaps another");
    if (!symtab->blocks++)
        symtab->start = start;
    symtab->end = end;
    reading.blocks++;
    return NULL;
}

static void add_lines(struct gdb_symbol_callbacks *gdb, struct gdb_symtab *symtab, int count,
                      struct gdb_line_mapping *rows)
{
    (void)gdb;
    REQUIRE(count > 1 && !rows[count - 1].line, "a line table has no end");
    REQUIRE(!symtab->has_lines, "a line table replaces another");
    REQUIRE(symtab->start <= rows[0].pc && rows[count - 1].pc <= symtab->end,
            "lines lie outside their blocks");
    for (int i = 0; i < count; i++)
        REQUIRE(rows[i].line >= 0 && (!i || rows[i - 1].pc <= rows[i].pc), "row %d is wrong", i);
    symtab->has_lines = true;
    reading.line_rows += (size_t)count;
}

static void close_symtab(struct gdb_symbol_callbacks *gdb, struct gdb_symtab *symtab)
{
    (void)gdb;
    REQUIRE(symtab->blocks, "GDB crashes on a symbol table with no block");
    symtab->object->open_symtabs--;
    free(symtab);
}

static void close_object(struct gdb_symbol_callbacks *gdb, struct gdb_object *object)
{
    (void)gdb;
    REQUIRE(!object->open_symtabs, "a symbol table was left open");
    objects_closed++;
    free(object);
}

struct mock_reading mock_read_symbols(struct jsym_code_map *map, const uint8_t *symfile,
                                      size_t size)
{
    struct gdb_symbol_callbacks gdb = {.object_open = open_object,
                                       .symtab_open = open_symtab,
                                       .block_open = open_block,
                                       .symtab_close = close_symtab,
                                       .object_close = close_object,
                                       .line_mapping_add = add_lines};

    reading = (struct mock_reading){0};
    objects_opened = objects_closed = 0;
    reading.taken = jsym_read_symbols(map, &gdb, symfile, size);
    REQUIRE(objects_opened == reading.taken && objects_closed == reading.taken,
            "a symfile is one object if it is taken, and else none");
    return reading;
}

void jsym_notify_user(enum jsym_notice notice)
{
    reading.notices[notice]++;
}

const char *jsym_name_for_lines(struct jsym_source_file file, char buffer[PATH_MAX])
{
    snprintf(buffer, PATH_MAX, "%s/%s", file.directory, file.path);
    return strstr(file.path, "file7.js") ? NULL : buffer; /* one file cannot be opened */
}

bool jsym_gdb_finds_blocks_by_name(void)
{
    return false;
}

const char *jsym_name_for_no_lines(void)
{
    return "<jit>";
}

void jsym_add_line_table(struct gdb_symbol_callbacks *gdb, struct gdb_symtab *symtab,
                         struct gdb_line_mapping *rows, const bool *is_statement, int count)
{
    for (int i = 1; i < count; i++)
        REQUIRE(rows[i - 1].pc < rows[i].pc || (rows[i - 1].line && is_statement[i - 1]),
                "only the line of an inlined call may have no code");
    gdb->line_mapping_add(gdb, symtab, count, rows);
}

/* Unwinding ------------------------------------------------------------------------------------ */

enum { ENTRY_ADDRESS = 0x1000, SYMFILE_ADDRESS = 0x100000 };
static const uint64_t stack_start = UINT64_C(0x100000000000);
static const uint64_t stack_size = UINT64_C(1) << 34;

/* GDB gives target_read no context. */
static struct mock_process *current;
static const struct jsym_arch *current_arch;

uint64_t mock_word_at(uint64_t address)
{
    return scramble(address);
}

static bool copy_out(uint64_t offset, void *buffer, size_t length, const void *bytes, size_t size)
{
    if (offset > size || length > size - offset)
        return false;
    memcpy(buffer, (const uint8_t *)bytes + offset, length);
    return true;
}

static enum gdb_status read_target(GDB_CORE_ADDR address, void *buffer, int length)
{
    const uint64_t descriptor[] = {1, 0, ENTRY_ADDRESS};
    const uint64_t entry[] = {current->list_is_a_loop ? ENTRY_ADDRESS : 0, 0, SYMFILE_ADDRESS,
                              current->size};
    uint64_t word = mock_word_at(address);

    REQUIRE(length >= 0, "a read has a negative length");
    bool found =
        copy_out(address - current->descriptor, buffer, length, descriptor, sizeof descriptor) ||
        copy_out(address - ENTRY_ADDRESS, buffer, length, entry, sizeof entry) ||
        copy_out(address - SYMFILE_ADDRESS, buffer, length, current->symfile, current->size) ||
        (address - stack_start < stack_size && copy_out(0, buffer, length, &word, sizeof word));
    return found ? GDB_SUCCESS : GDB_FAIL;
}

static void require_plain_register(int reg)
{
    REQUIRE((reg >= 0 && reg <= current_arch->program_counter) ||
                reg == current_arch->flags_register,
            "GDB dies on register %d", reg);
}

static void free_value(struct gdb_reg_value *value)
{
    free(value);
}

static struct gdb_reg_value *get_register(struct gdb_unwind_callbacks *gdb, int reg)
{
    struct gdb_reg_value *value = zeroed(1, sizeof *value + sizeof(uint64_t));

    (void)gdb;
    require_plain_register(reg);
    *value = (struct gdb_reg_value){sizeof(uint64_t), true, free_value, {0}};
    memcpy((char *)value + offsetof(struct gdb_reg_value, value), &current->registers[reg],
           sizeof(uint64_t));
    return value;
}

static void set_register(struct gdb_unwind_callbacks *gdb, int reg, struct gdb_reg_value *value)
{
    (void)gdb;
    require_plain_register(reg);
    memcpy(&current->callers_registers[reg], (char *)value + offsetof(struct gdb_reg_value, value),
           sizeof(uint64_t));
    current->registers_set++;
    value->free(value);
}

bool mock_unwind(struct jsym_code_map *map, struct mock_process *process, uint64_t pc)
{
    struct gdb_unwind_callbacks gdb = {get_register, set_register, read_target, NULL};

    current = process;
    current_arch = map->arch ? map->arch : jsym_host_arch;
    for (uint64_t reg = 0; reg < JSYM_MAX_REGISTERS; reg++)
        process->registers[reg] = stack_start + stack_size / 2 + reg * 4096;
    if (current_arch->program_counter != JSYM_NO_REGISTER)
        process->registers[current_arch->program_counter] = pc;
    process->registers_set = 0;
    bool unwound = jsym_unwind_frame(map, &gdb);
    REQUIRE(unwound || !process->registers_set, "a declined frame had registers set");
    if (unwound)
        process->frame_id = jsym_frame_id(map, &gdb);
    return unwound;
}
