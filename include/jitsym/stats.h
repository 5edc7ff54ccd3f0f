/* How much has been registered. The rules at the top of <jitsym.h> hold here too. */
#ifndef JITSYM_STATS_H
#define JITSYM_STATS_H

#include <jitsym.h>

#ifdef __cplusplus
extern "C" {
#endif

/* "Live" is what is registered now. "Total" adds what has been freed; a move adds nothing. Metadata
 * is the functions' own descriptions, without the file names and rules that they share and without
 * what outputs make of them. Later releases may add fields at the end. */
typedef struct jitsym_stats {
    size_t struct_size; /* set it to sizeof(jitsym_stats) */
    uint64_t live_functions;
    uint64_t live_code_bytes;
    uint64_t live_metadata_bytes;
    uint64_t total_functions;
    uint64_t total_code_bytes;
    uint64_t total_metadata_bytes;
    uint64_t live_object_bytes; /* the sizes of imported objects */
    uint64_t total_object_bytes;
} jitsym_stats;

/* Fills in the structure, in constant time, whether or not the stats output is on. Fields that this
 * release does not know become 0. A callback may call it, and from an event it may or may not count
 * that change. */
JITSYM_API jitsym_status jitsym_get_stats(jitsym_stats *stats);

#ifdef __cplusplus
}
#endif

#endif
