#include "command/input.h"

#include <inttypes.h>
#include <stdio.h>

void input_note_problem(struct input *input, const char *cause)
{
    if (!*input->problem)
        snprintf(input->problem, sizeof input->problem, "%s %" PRIu64 ": %s",
                 input->format == JITDUMP ? "at byte" : "line",
                 input->position + (input->format != JITDUMP), cause);
}

void input_abandon(struct input *input, const char *cause)
{
    input_note_problem(input, cause);
    input->format = ABANDONED;
}

/* Of the UTF-8 character at `bytes`, or 0 if it is a control character or malformed. */
static size_t printable_size(const unsigned char *bytes, size_t available)
{
    static const uint32_t lowest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};

    if (*bytes < 0xc0 || *bytes >= 0xf8)
        return *bytes >= ' ' && *bytes <= '~';
    size_t size = *bytes < 0xe0 ? 2 : *bytes < 0xf0 ? 3 : 4;
    uint32_t code = *bytes & (0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if (i == available || (bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= lowest[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

const char *printable(const void *text, size_t length, size_t most)
{
    static char copy[JITSYM_MAX_NAME_LENGTH + 1];
    const unsigned char *bytes = text;

    if (length > most)
        length = most;
    for (size_t at = 0; at < length;) {
        size_t size = printable_size(bytes + at, length - at);
        if (!size)
            copy[at++] = '?';
        for (; size; size--, at++)
            copy[at] = (char)bytes[at];
    }
    copy[length] = '\0';
    return copy;
}

void input_commit(struct input *input, jitsym_builder *b, uint64_t start, uint64_t size)
{
    /* Runtimes list labels too. */
    if (!size) {
        jitsym_discard(b);
        return;
    }
    jitsym_status status = jitsym_commit(b, (const void *)start, size);
    if (status)
        input_note_problem(input, jitsym_strerror(status));
}

static void find_format(struct input *input, struct jsym_cursor *bytes)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";

    if (jsym_left(bytes) < sizeof(uint32_t))
        return;
    bool is_big_endian = memcmp(bytes->at, "JiTD", 4) == 0;
    input->format = is_big_endian || memcmp(bytes->at, "DTiJ", 4) == 0 ? JITDUMP : PERF_MAP;
    if (is_big_endian)
        input_abandon(input, "the jitdump is big-endian");
    if (memcmp(bytes->at, byte_order_mark, strlen(byte_order_mark)) == 0)
        bytes->at += strlen(byte_order_mark);
}

void input_read(struct input *input, const void *bytes, size_t length)
{
    if (input->format == ABANDONED || !length)
        return;
    jsym_buffer_put(&input->unread, bytes, length);
    if (input->unread.failed) {
        input_abandon(input, jitsym_strerror(JITSYM_ERROR_NO_MEMORY));
        return;
    }
    struct jsym_cursor unread = jsym_cursor_over(input->unread.bytes, input->unread.length);
    if (input->format == NOT_YET_KNOWN)
        find_format(input, &unread);
    if (input->format == PERF_MAP)
        read_perf_map(input, &unread);
    else if (input->format == JITDUMP)
        read_jitdump(input, &unread);
    input->unread.length = jsym_left(&unread);
    if (unread.at != input->unread.bytes)
        memmove(input->unread.bytes, unread.at, input->unread.length);
}

void input_end(struct input *input)
{
    if (input->format != PERF_MAP || !input->unread.length)
        return;
    /* A line that was cut before its name is no damage. */
    bool was_sound = !*input->problem;
    input_read(input, "\n", 1);
    if (was_sound)
        *input->problem = '\0';
}

void input_free(struct input *input)
{
    jsym_buffer_free(&input->unread);
    jsym_buffer_free(&input->lines);
    jsym_buffer_free(&input->unwinding);
}
