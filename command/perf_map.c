/* A perf map has "START SIZE NAME" on each line. The numbers are hexadecimal, with or without 0x.
 * A bad line costs only itself: V8 writes the line breaks in a function's name as they are. */
#include "command/inference.h"
#include "command/input.h"
#include "command/symbol_file.h"
#include "command/v8.h"

#include <ctype.h>

static bool skip_blanks(struct jsym_cursor *line)
{
    const uint8_t *start = line->at;

    while (jsym_left(line) && isblank(*line->at))
        line->at++;
    return line->at != start;
}

/* With the blanks that must follow it. */
static bool get_number(struct jsym_cursor *line, uint64_t *number)
{
    if (jsym_left(line) > 2 && line->at[0] == '0' && tolower(line->at[1]) == 'x')
        line->at += 2;
    const uint8_t *start = line->at;
    for (*number = 0; jsym_left(line) && isxdigit(*line->at) && !(*number >> 60); line->at++)
        *number = *number << 4 |
                  (unsigned)(*line->at <= '9' ? *line->at - '0' : tolower(*line->at) - 'a' + 10);
    return line->at != start && skip_blanks(line);
}

/* V8 lists that too, under its function's name. A breakpoint there would corrupt it. */
static bool is_bytecode(const struct input *input, uint64_t start)
{
    return start % V8_CODE_ALIGNMENT ||
           (input->data && meets_any(input->data, (struct jsym_range){start, start + 1}));
}

static void read_line(struct input *input, struct jsym_cursor line)
{
    uint64_t start, size;

    if (jsym_left(&line) && line.end[-1] == '\r')
        line.end--;
    skip_blanks(&line);
    if (!jsym_left(&line))
        return;
    if (!get_number(&line, &start) || !get_number(&line, &size)) {
        input_note_problem(input, "expected a hexadecimal address and size, and then a name");
        return;
    }
    const char *name = printable(line.at, jsym_left(&line), JITSYM_MAX_NAME_LENGTH);
    enum v8_kind kind = v8_kind_of(name);
    if (kind == V8_INTERPRETED && is_bytecode(input, start))
        return;
    jitsym_builder *b = jitsym_begin(*name ? name : "<unnamed>");
    /* Builtins too: they have no .eh_frame, and one lies below all JavaScript. */
    if (input->infers_rules && kind != NOT_V8)
        assume_frame_pointer(b, 0);
    input_commit(input, b, start, size);
}

void read_perf_map(struct input *input, struct jsym_cursor *bytes)
{
    for (;; input->position++) {
        const uint8_t *end = memchr(bytes->at, '\n', jsym_left(bytes));
        if ((end ? end : bytes->end) - bytes->at > LONGEST_LINE)
            input_abandon(input, "it is longer than 1 MiB");
        if (!end || input->format == ABANDONED)
            return;
        read_line(input, (struct jsym_cursor){bytes->at, end, false});
        bytes->at = end + 1;
    }
}
