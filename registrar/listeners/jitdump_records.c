/* A function is UNWINDING_INFO, DEBUG_INFO and LOAD; perf attaches the first two to whichever LOAD
 * comes next. Before those come UNWINDING_INFO and LOAD for its shadow (jitdump_shadow.h). The two
 * loads have one index, and so one file. A MOVE would be shorter, but perf 7.2 crashes on it. */
#include "registrar/listeners/jitdump_records.h"

#include "format/arch.h"
#include "format/dwarf.h"
#include "registrar/listeners/jitdump_shadow.h"
#include "registrar/support/text.h"
#include "registrar/symfile/dwarf_frame.h"

enum record_id { LOAD = 0, DEBUG_INFO = 2, UNWINDING_INFO = 4 };

struct file_header {
    uint32_t magic, version, size, elf_machine, padding, pid;
    uint64_t time, flags;
};

struct prefix {
    uint32_t id, size;
    uint64_t time;
};

/* Then the name, a NUL and the code. No padding: perf takes the code from the record's end. */
struct load {
    struct prefix prefix;
    uint32_t pid, tid;
    uint64_t vma, address, code_size, index;
};

struct debug_info {
    struct prefix prefix;
    uint64_t address, row_count;
};

/* Then the file and a NUL. */
struct debug_row {
    uint64_t address;
    uint32_t line, discriminator;
};

/* Then .eh_frame and .eh_frame_hdr, in that order, whatever the specification says. */
struct unwinding_info {
    struct prefix prefix;
    uint64_t size, header_size, mapped_size;
};

/* Offsets count from this header, but `eh_frame` from itself. */
struct eh_frame_hdr {
    uint8_t version, eh_frame_encoding, count_encoding, table_encoding;
    int32_t eh_frame;
    uint32_t count;
    struct {
        int32_t code, fde;
    } table[2];
};

void jsym_put_jitdump_header(struct jsym_buffer *buffer, struct jsym_jitdump_stamp stamp)
{
    /* perf 6.1 rejects version 2, which is the one in the specification's title. */
    struct file_header header = {.magic = 0x4A695444,
                                 .version = 1,
                                 .size = sizeof header,
                                 .elf_machine = jsym_host_arch->elf_machine,
                                 .pid = stamp.pid,
                                 .time = stamp.time};

    jsym_buffer_put(buffer, &header, sizeof header);
}

/* Unwinding ------------------------------------------------------------------------------------ */

/* perf lays the tables this far behind the address of the LOAD. */
static size_t tables_distance(const jitsym_function *function)
{
    enum { ALIGNMENT = 8 };
    return (jitsym_function_size(function) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* There are two FDEs. The first is for the code as it lies in the file that perf makes, which is
 * how libdw and readelf see it. The second is for libunwind, which sees the tables at the shadow
 * and the code at its true address. Returns the shadow, or 0 if it has put nothing. */
static uintptr_t put_unwinding_info(struct jsym_buffer *buffer, const jitsym_function *function,
                                    uint64_t time)
{
    struct unwinding_info info;
    struct eh_frame_hdr header;

    if (!function->shape_id)
        return 0;
    uint8_t *start = jsym_buffer_room(buffer, sizeof info + JSYM_MAX_CIE_BYTES +
                                                  2 * jsym_eh_fde_bound(function) +
                                                  sizeof(uint32_t) + sizeof header);
    if (!start)
        return 0;
    uint8_t *cie = start + sizeof info;
    uint8_t *file_fde = jsym_put_eh_cie(cie, NULL);
    uint8_t *true_fde = jsym_put_eh_fde(file_fde, function, NULL);
    uint8_t *terminator = jsym_put_bytes(true_fde, file_fde, (size_t)(true_fde - file_fde));
    uint8_t *header_at = jsym_put_u32(terminator, 0);
    size_t size = (size_t)(header_at - cie) + sizeof header;

    uintptr_t code = (uintptr_t)jitsym_function_code(function);
    uintptr_t shadow = jsym_take_shadow(code, tables_distance(function) + size);
    if (!shadow)
        return 0;
    uintptr_t cie_address = shadow + tables_distance(function);
    uintptr_t header_address = cie_address + (size_t)(header_at - cie);
    jsym_place_eh_fde(file_fde, cie, cie_address, shadow);
    jsym_place_eh_fde(true_fde, cie, cie_address, code);

    /* libunwind 1.6 searches the table with the low 32 bits of a distance, so a function more than
     * 4 GiB above its shadow is found too. */
    header = (struct eh_frame_hdr){
        .version = 1,
        .eh_frame_encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
        .count_encoding = DW_EH_PE_udata4,
        .table_encoding = DW_EH_PE_datarel | DW_EH_PE_sdata4,
        .eh_frame = (int32_t)(cie - header_at) - (int32_t)offsetof(struct eh_frame_hdr, eh_frame),
        .count = 2,
        .table = {{(int32_t)(shadow - header_address), (int32_t)(file_fde - header_at)},
                  {(int32_t)(code - header_address), (int32_t)(true_fde - header_at)}}};
    info = (struct unwinding_info){
        {UNWINDING_INFO, (uint32_t)(sizeof info + size), time}, size, sizeof header, size};
    memcpy(start, &info, sizeof info);
    jsym_buffer_end_at(buffer, jsym_put_bytes(header_at, &header, sizeof header));
    return shadow;
}

/* Lines ---------------------------------------------------------------------------------------- */

struct row_writer {
    struct jsym_buffer *buffer;
    uintptr_t base;
    uint64_t count;
    uint32_t line;
    const char *file;
    size_t path_at; /* where in the buffer `file` is spelled out */
    size_t path_size;
};

/* Every row spells its file out: perf 6.1 shows the "same again" marker as a file's name. */
static inline void put_row_in_same_file(struct row_writer *writer, size_t offset, uint32_t line)
{
    struct debug_row row = {writer->base + offset, line, 0};
    uint8_t *out = jsym_buffer_extend(writer->buffer, sizeof row + writer->path_size);

    if (out)
        memcpy(jsym_put_bytes(out, &row, sizeof row), writer->buffer->bytes + writer->path_at,
               writer->path_size);
    writer->line = line;
    writer->count++;
}

/* Addresses are the true ones. Before Linux 5.8, perf wanted them raised by 0x40. */
static void put_debug_entry(void *context, const jitsym_line_row *row)
{
    struct row_writer *writer = context;

    if (row->file && row->file != writer->file) {
        jsym_buffer_put(writer->buffer,
                        &(struct debug_row){writer->base + row->offset, row->line, 0},
                        sizeof(struct debug_row));
        writer->path_at = writer->buffer->length;
        jsym_put_source_path(writer->buffer, row);
        writer->path_size = writer->buffer->length - writer->path_at;
        writer->file = row->file;
        writer->line = row->line;
        writer->count++;
    } else if (row->line != writer->line) {
        put_row_in_same_file(writer, row->offset, row->line);
    }
}

static void put_debug_info(struct jsym_buffer *buffer, const jitsym_function *function,
                           uintptr_t address, uint64_t time)
{
    struct row_writer writer = {.buffer = buffer, .base = address};
    struct debug_info info;
    size_t start = buffer->length;

    if (!jsym_buffer_extend(buffer, sizeof info))
        return;
    jitsym_function_lines(function, put_debug_entry, &writer);
    /* perf ends the table at the last row, so that row must be at the end. */
    if (writer.count)
        put_row_in_same_file(&writer, jitsym_function_size(function), writer.line);

    size_t size = buffer->length - start;
    if (!writer.count || size > INT32_MAX) {
        buffer->length = start;
        return;
    }
    info = (struct debug_info){{DEBUG_INFO, (uint32_t)size, time}, address, writer.count};
    memcpy(buffer->bytes + start, &info, sizeof info);
}

/* Functions ------------------------------------------------------------------------------------ */

/* Returns where the code belongs. */
static size_t put_load_at(struct jsym_buffer *buffer, const jitsym_function *function,
                          uintptr_t address, struct jsym_jitdump_stamp stamp)
{
    const char *name = jitsym_function_name(function);
    size_t name_size = strlen(name) + 1;
    size_t size = jitsym_function_size(function);
    /* Threads share their mappings, so the process's id does for the thread's. */
    struct load load = {.prefix = {LOAD, (uint32_t)(sizeof load + name_size + size), stamp.time},
                        .pid = stamp.pid,
                        .tid = stamp.pid,
                        .vma = address,
                        .address = address,
                        .code_size = size,
                        .index = stamp.index};

    jsym_buffer_put(buffer, &load, sizeof load);
    jsym_buffer_put(buffer, name, name_size);
    return buffer->length;
}

/* The second load writes the function's file anew, so it needs the tables too. */
static void repeat_tables_unmapped(struct jsym_buffer *buffer, size_t start, size_t size)
{
    uint8_t *copy = jsym_buffer_extend(buffer, size);

    if (copy) {
        memcpy(copy, buffer->bytes + start, size);
        memset(copy + offsetof(struct unwinding_info, mapped_size), 0, sizeof(uint64_t));
    }
}

size_t jsym_put_jitdump_function(struct jsym_buffer *buffer, const jitsym_function *function,
                                 struct jsym_jitdump_stamp stamp, bool with_rules)
{
    uintptr_t code = (uintptr_t)jitsym_function_code(function);
    size_t start = buffer->length;
    uintptr_t shadow = with_rules ? put_unwinding_info(buffer, function, stamp.time) : 0;
    size_t code_at = 0;

    if (shadow) {
        size_t tables_size = buffer->length - start;
        code_at = put_load_at(buffer, function, shadow, stamp);
        repeat_tables_unmapped(buffer, start, tables_size);
    }
    put_debug_info(buffer, function, code, stamp.time);
    put_load_at(buffer, function, code, stamp);
    return code_at;
}
