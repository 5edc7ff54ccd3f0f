/* Turns a compact symfile into GDB's symbol tables. */
#ifndef JSYM_SYMBOLS_H
#define JSYM_SYMBOLS_H

#include "reader/code_map.h"

/* Returns false to leave the symfile to GDB. */
bool jsym_read_symbols(struct jsym_code_map *map, struct gdb_symbol_callbacks *gdb,
                       const void *bytes, size_t size);

#endif
