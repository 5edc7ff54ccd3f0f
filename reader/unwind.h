/* Unwinds a frame of generated code by its function's rules. */
#ifndef JSYM_UNWIND_H
#define JSYM_UNWIND_H

#include "reader/code_map.h"

/* Returns false, having set no register, if the frame is not ours or has no rules. */
bool jsym_unwind_frame(struct jsym_code_map *map, struct gdb_unwind_callbacks *gdb);

/* The function's start and the CFA, which stay the same from its first instruction to its last. */
struct gdb_frame_id jsym_frame_id(struct jsym_code_map *map, struct gdb_unwind_callbacks *gdb);

#endif
