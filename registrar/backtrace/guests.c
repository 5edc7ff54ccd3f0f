/* gdb-scripts/jitsym_gdb/guests.py does the same from outside the process. */
#include "registrar/backtrace/guests.h"

#include "registrar/backtrace/interpreter.h"

static const char unknown_guest[] = "??";

#define ACTIVATION_FIELD(address, field) \
    jsym_word_at((address) + offsetof(jitsym_activation, field))

/* One that longjmp or an exception has left may lie in a part of the frame that is not in use. */
static bool belongs_to_frame(uintptr_t activation, const struct jsym_host_frame *host)
{
    uintptr_t base = ACTIVATION_FIELD(activation, base);

    return ACTIVATION_FIELD(activation, return_address) == host->return_address &&
           (base == host->cfa || base == host->frame_pointer);
}

/* Returns 0 if there is none. */
static uintptr_t find_activation(const struct jsym_host_frame *host, struct jsym_pages *pages)
{
    uintptr_t size = host->cfa - host->stack_pointer;

    if (size > JITSYM_MAX_ACTIVATION_DEPTH) /* or the function has switched stacks */
        size = JITSYM_MAX_ACTIVATION_DEPTH;
    if (host->cfa % sizeof(uintptr_t) || !jsym_is_readable(pages, host->cfa - 1))
        return 0;
    for (uintptr_t depth = sizeof(jitsym_activation); depth <= size; depth += sizeof(uintptr_t)) {
        uintptr_t at = host->cfa - depth;

        if (!jsym_is_readable(pages, at))
            return 0;
        if (ACTIVATION_FIELD(at, seal) == (JSYM_ACTIVATION_MAGIC ^ at) &&
            belongs_to_frame(at, host))
            return at;
    }
    return 0;
}

bool jsym_find_guests(struct jsym_guests *guests, const struct jsym_host_frame *host,
                      struct jsym_pages *pages)
{
    uintptr_t activation = find_activation(host, pages);

    if (!activation)
        return false;
    const void *interpreter = (const void *)ACTIVATION_FIELD(activation, interpreter);
    if (!jsym_is_interpreter(interpreter, pages))
        return false;
    guests->interpreter = interpreter;
    guests->next = ACTIVATION_FIELD(activation, current);
    guests->outer = ACTIVATION_FIELD(activation, outer);
    guests->count = 0;
    guests->is_broken = false;
    return true;
}

static bool read_guest_field(const struct jsym_guests *guests, enum jsym_guest_field field,
                             struct jsym_pages *pages, uintptr_t *value)
{
    return jsym_run_guest_program(&guests->interpreter->programs[field], guests->next, pages,
                                  value);
}

/* Returns false if the text is empty or cannot be read. */
static bool copy_guest_text(const struct jsym_guests *guests, uintptr_t address,
                            enum jsym_guest_field length_field, struct jsym_pages *pages,
                            char *text)
{
    uintptr_t length = JITSYM_MAX_GUEST_TEXT, word = 0;
    size_t i = 0;

    if (guests->interpreter->programs[length_field].count &&
        !read_guest_field(guests, length_field, pages, &length))
        return false;
    for (; i < length && i < JITSYM_MAX_GUEST_TEXT; i++, address++) {
        uintptr_t offset = address % sizeof word;

        if ((!i || !offset) && !jsym_read_word(pages, address - offset, &word))
            return false;
        text[i] = (char)(word >> 8 * offset);
        if (!text[i])
            break;
    }
    text[i] = '\0';
    return i > 0;
}

static void read_guest(struct jsym_guests *guests, struct jsym_pages *pages,
                       jitsym_stack_frame *frame)
{
    uintptr_t value;

    if (read_guest_field(guests, JSYM_GUEST_NAME, pages, &value)) {
        if (!value) {
            frame->name = NULL;
            return;
        }
        if (copy_guest_text(guests, value, JSYM_GUEST_NAME_LENGTH, pages, guests->name))
            frame->name = guests->name;
    }
    if (!read_guest_field(guests, JSYM_GUEST_FILE, pages, &value) || !value ||
        !copy_guest_text(guests, value, JSYM_GUEST_FILE_LENGTH, pages, guests->file))
        return;
    frame->file = guests->file;
    if (read_guest_field(guests, JSYM_GUEST_LINE, pages, &value) && value <= JITSYM_MAX_LINE)
        frame->line = (uint32_t)value;
}

bool jsym_next_guest(struct jsym_guests *guests, struct jsym_pages *pages,
                     jitsym_stack_frame *frame)
{
    uintptr_t caller;

    *frame = (jitsym_stack_frame){.kind = JITSYM_FRAME_INTERPRETED, .name = unknown_guest};
    if (guests->is_broken) {
        guests->is_broken = false;
        return true;
    }
    if (!guests->next || guests->next == guests->outer)
        return false;
    read_guest(guests, pages, frame);

    /* Brent's method, as for the machine's frames. */
    if (!(guests->count & (guests->count - 1)))
        guests->earlier = guests->next;
    guests->count++;
    if (!read_guest_field(guests, JSYM_GUEST_CALLER, pages, &caller) || caller == guests->earlier) {
        guests->is_broken = frame->name != unknown_guest;
        caller = 0;
    }
    guests->next = caller;
    return true;
}
