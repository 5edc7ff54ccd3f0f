#include "reader/unwind.h"

#include "format/rules.h"

#include <stdlib.h>

struct frame {
    uint64_t pc;
    uint64_t function_start;
    uint64_t cfa;
    struct jsym_frame_rules rules;
};

/* GDB dies if asked for a register that the target lacks, so only numbers from the architecture's
 * table get here. Returns the register's size, or 0 if its value is unknown or too wide. */
static size_t get_register(struct gdb_unwind_callbacks *gdb, unsigned reg, uint64_t *value)
{
    struct gdb_reg_value *answer = gdb->reg_get(gdb, (int)reg);
    size_t size = answer->defined && answer->size <= (int)sizeof *value ? (size_t)answer->size : 0;

    *value = 0;
    memcpy(value, (const char *)answer + offsetof(struct gdb_reg_value, value), size);
    answer->free(answer);
    return size;
}

static void leave_value_alone(struct gdb_reg_value *value)
{
    (void)value;
}

/* GDB copies the value during the call, and calls `free` even if that is NULL. */
static void set_register(struct gdb_unwind_callbacks *gdb, unsigned reg, uint64_t value)
{
    union {
        struct gdb_reg_value header;
        char bytes[sizeof(struct gdb_reg_value) + sizeof value];
    } answer = {.header = {sizeof value, true, leave_value_alone, {0}}};

    memcpy(answer.bytes + offsetof(struct gdb_reg_value, value), &value, sizeof value);
    gdb->reg_set(gdb, (int)reg, &answer.header);
}

static bool read_word(struct gdb_unwind_callbacks *gdb, uint64_t address, uint64_t *word)
{
    return gdb->target_read(address, word, sizeof *word) == GDB_SUCCESS;
}

/* The rules of an outer frame are those of its call, the instruction before pc, which may be the
 * last of its function. GDB does not say which kind of frame this is, but an outer frame's pc is
 * still where the call left it: on the stack, or in the link register. The innermost frame passes
 * this test only just after a return, when the two sets of rules agree. */
static bool pc_is_return_address(const struct jsym_arch *arch, struct gdb_unwind_callbacks *gdb,
                                 uint64_t pc)
{
    uint64_t sp;
    uint64_t slot;

    if (!arch->entry_return_slot)
        return get_register(gdb, arch->return_column, &slot) &&
               (slot & ~arch->signature_bits) == pc;
    return get_register(gdb, arch->stack_pointer, &sp) &&
           read_word(gdb, sp + (uint64_t)arch->entry_return_slot, &slot) && slot == pc;
}

/* Returns a block from malloc, or NULL. */
static uint8_t *fetch(const struct jsym_compact *compact, struct jsym_compact_section section)
{
    uint8_t *bytes = malloc(section.size + (size_t)1);

    if (bytes && jsym_compact_read(compact, section, bytes))
        return bytes;
    free(bytes);
    return NULL;
}

static bool find_rules(const struct jsym_compact *compact,
                       const struct jsym_compact_function *function, uint32_t offset,
                       struct jsym_frame_rules *rules)
{
    uint8_t *record_bytes = fetch(compact, function->record);
    uint8_t *shape_bytes = NULL;
    struct jsym_compact_section shape;
    struct jsym_record record;

    if (record_bytes && jsym_parse_record(record_bytes, function->record.size, &record) &&
        record.shape_id && jsym_compact_find_shared(compact, record.shape_id, &shape))
        shape_bytes = fetch(compact, shape);
    bool found =
        shape_bytes &&
        jsym_rules_at(
            compact->arch,
            jsym_read_rules(compact->arch, jsym_cursor_over(shape_bytes, shape.size), record.gaps),
            offset, rules);
    free(shape_bytes);
    free(record_bytes);
    return found;
}

static bool analyse_frame(struct jsym_code_map *map, struct gdb_unwind_callbacks *gdb,
                          struct frame *frame)
{
    struct jsym_compact compact;
    struct jsym_compact_function function;

    if (!map->arch || map->arch->program_counter == JSYM_NO_REGISTER ||
        get_register(gdb, map->arch->program_counter, &frame->pc) != sizeof frame->pc ||
        !jsym_code_map_may_hold(map, frame->pc))
        return false;
    uint64_t address = frame->pc - pc_is_return_address(map->arch, gdb, frame->pc);
    if (!jsym_code_map_find(map, gdb, address, &compact, &function) || compact.arch != map->arch ||
        !find_rules(&compact, &function, (uint32_t)(address - function.start), &frame->rules) ||
        !get_register(gdb, frame->rules.cfa_reg, &frame->cfa))
        return false;
    frame->cfa += (uint64_t)frame->rules.cfa_distance;
    if (frame->rules.cfa_is_loaded && !read_word(gdb, frame->cfa, &frame->cfa))
        return false;
    frame->cfa += frame->rules.cfa_addend;
    frame->function_start = function.start;
    return true;
}

static bool get_callers_register(struct gdb_unwind_callbacks *gdb, const struct frame *frame,
                                 unsigned reg, uint64_t *value)
{
    if (jsym_register_in(frame->rules.saved, reg))
        return read_word(gdb, frame->cfa + (uint64_t)frame->rules.from_cfa[reg], value);
    if (jsym_register_in(frame->rules.held, reg))
        return get_register(gdb, frame->rules.holder[reg], value) != 0;
    return !jsym_register_in(frame->rules.undefined, reg) && get_register(gdb, reg, value) != 0;
}

bool jsym_unwind_frame(struct jsym_code_map *map, struct gdb_unwind_callbacks *gdb)
{
    struct frame frame;
    uint64_t value;

    if (!analyse_frame(map, gdb, &frame))
        return false;
    const struct jsym_arch *arch = map->arch;
    /* A register that is not set here is lost to all outer frames. Vector registers have to be: GDB
     * maps their numbers to pseudo-registers, and dies if a reader sets one. */
    for (unsigned reg = 0; reg < JSYM_MAX_REGISTERS; reg++)
        if ((jsym_register_in(arch->general_registers, reg) || reg == arch->flags_register) &&
            get_callers_register(gdb, &frame, reg, &value))
            set_register(gdb, reg, value);
    set_register(gdb, arch->stack_pointer, frame.cfa);
    /* A reader cannot call a frame outermost, but GDB stops after a caller at address 0. With no pc
     * at all, it would raise errors. */
    if (jsym_register_in(frame.rules.undefined, arch->return_column)) {
        set_register(gdb, arch->return_column, 0);
        set_register(gdb, arch->program_counter, 0);
    } else if (get_callers_register(gdb, &frame, arch->return_column, &value)) {
        set_register(gdb, arch->program_counter, value & ~arch->signature_bits);
    }
    return true;
}

struct gdb_frame_id jsym_frame_id(struct jsym_code_map *map, struct gdb_unwind_callbacks *gdb)
{
    struct frame frame = {0};

    if (!analyse_frame(map, gdb, &frame))
        return (struct gdb_frame_id){frame.pc, 0};
    return (struct gdb_frame_id){frame.function_start, frame.cfa};
}
