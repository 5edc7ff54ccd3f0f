/* GDB as the reader meets it, with checks for what would bring the real one down. It also stands in
 * for reader/host_gdb.c. */
#ifndef UNIT_MOCK_GDB_H
#define UNIT_MOCK_GDB_H

#include "reader/code_map.h"
#include "reader/host_gdb.h"

struct mock_reading {
    bool taken;
    size_t blocks;
    size_t line_rows;
    size_t notices[JSYM_NOTICE_COUNT];
};

struct mock_reading mock_read_symbols(struct jsym_code_map *map, const uint8_t *symfile,
                                      size_t size);

/* A process with one symfile on its list. Its other memory holds mock_word_at each address. */
struct mock_process {
    const uint8_t *symfile;
    size_t size;
    uint64_t descriptor;
    bool list_is_a_loop;
    uint64_t registers[JSYM_MAX_REGISTERS];
    uint64_t callers_registers[JSYM_MAX_REGISTERS];
    size_t registers_set;
    struct gdb_frame_id frame_id;
};

uint64_t mock_word_at(uint64_t address);

/* Gives each register a value of its own, and has the reader unwind a frame at `pc`. */
bool mock_unwind(struct jsym_code_map *map, struct mock_process *process, uint64_t pc);

#endif
