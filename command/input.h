/* Reading a perf map or a jitdump, in pieces of any size. Its functions go into this process's own
 * registry, which drops what each one overlaps. Their addresses are never read. */
#ifndef JSYM_INPUT_H
#define JSYM_INPUT_H

#include "registrar/support/buffer.h"

#include <jitsym.h>

enum { LONGEST_LINE = 1 << 20, LARGEST_RECORD = 1 << 28 };

enum input_format { NOT_YET_KNOWN, PERF_MAP, JITDUMP, ABANDONED };

/* Starts out zeroed. */
struct input {
    /* If given, the rising ranges that are mapped but not executable. */
    const struct jsym_buffer *data;
    bool infers_rules; /* for a file that must do without the script's unwinder */

    enum input_format format;
    struct jsym_buffer unread; /* half a line or record */
    uint64_t position;         /* lines of a map, or bytes of a jitdump */
    char problem[128];         /* the first, if there has been one */

    /* Only for a jitdump. */
    uint32_t machine;
    bool is_from_v8;
    struct jsym_buffer lines, unwinding; /* the bodies of the records that wait for a LOAD */
    struct {
        uint64_t index, start, size;
    } latest;
};

void input_read(struct input *input, const void *bytes, size_t length);

/* The file will not grow, so a map's last line needs no line break. */
void input_end(struct input *input);

void input_free(struct input *input);

/* For the formats ------------------------------------------------------------------------------ */

/* Each takes the whole lines or records at the cursor. */
void read_perf_map(struct input *input, struct jsym_cursor *bytes);
void read_jitdump(struct input *input, struct jsym_cursor *bytes);

void input_note_problem(struct input *input, const char *cause);

/* The same, if nothing after this place can be read. */
void input_abandon(struct input *input, const char *cause);

/* A copy of a name or path that is valid UTF-8 and safe for a terminal, cut to `most` bytes. It
 * lasts until the next call. */
const char *printable(const void *text, size_t length, size_t most);

void input_commit(struct input *input, jitsym_builder *b, uint64_t start, uint64_t size);

#endif
