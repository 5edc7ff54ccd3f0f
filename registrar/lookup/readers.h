/* Lets readers without a lock use memory that the writer has unlinked. Neither ever waits. */
#ifndef JSYM_READERS_H
#define JSYM_READERS_H

#include <stdatomic.h>
#include <stdint.h>

struct jsym_reading {
    _Atomic uint64_t *count;
    uint64_t generation;
};

/* Async-signal-safe. What the reader reaches between these two stays allocated. It must follow
 * links with sequentially consistent loads. */
struct jsym_reading jsym_begin_reading(void);
void jsym_end_reading(struct jsym_reading reading);

/* The rest need the library's lock. */

struct jsym_garbage {
    struct jsym_garbage *next;
    void (*dispose)(struct jsym_garbage *garbage);
};

/* For something that no reader can reach if it begins after the next jsym_collect does. */
void jsym_retire(struct jsym_garbage *garbage);

/* Disposes of what no reader can hold: with no reader about, of everything. */
void jsym_collect(void);

/* For the child of a fork, in which the other threads' readings never end. */
void jsym_forget_readers(void);

#endif
