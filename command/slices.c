#include "command/slices.h"

#include "command/command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_FUNCTIONS = 16384,
    MOST_SECTIONS = 1024,
    /* Small slices merge once there are this many more of them than of large ones. */
    SMALL = MOST_FUNCTIONS / 4,
    SPARE_SMALL_SLICES = 32
};

struct slice {
    struct jsym_range span;
    size_t number;
    bool is_small, is_outdated;
};

static struct jsym_buffer slices; /* by rising address */
static struct jsym_buffer avoided;
static size_t latest_number;

static size_t slice_count(void)
{
    return JSYM_ITEM_COUNT(slices, struct slice);
}

static struct slice *slice_at(size_t index)
{
    return (struct slice *)slices.bytes + index;
}

static void note_change(struct jsym_range place)
{
    size_t index = 0;

    for (size_t count = slice_count(); count > 1; count -= count / 2)
        index += slice_at(index + count / 2)->span.start <= place.start ? count / 2 : 0;
    for (; index < slice_count() && slice_at(index)->span.start < place.end; index++)
        slice_at(index)->is_outdated |= jsym_ranges_overlap(slice_at(index)->span, place);
}

static void note_function(void *context, const jitsym_function *function)
{
    (void)context;
    note_change(jsym_function_range(function));
}

static void note_move(void *context, const jitsym_function *function, const void *from)
{
    note_function(context, function);
    note_change((struct jsym_range){(uintptr_t)from, (uintptr_t)from + function->size});
}

const jitsym_listener slices_listener = {.struct_size = sizeof slices_listener,
                                         .emitted = note_function,
                                         .moved = note_move,
                                         .freed = note_function};

static int compare_ranges(const void *one, const void *other)
{
    const struct jsym_range *a = one;
    const struct jsym_range *b = other;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static void note_ranges_missing(const struct jsym_buffer *ranges, const struct jsym_buffer *from)
{
    for (size_t i = 0; i < JSYM_ITEM_COUNT(*ranges, struct jsym_range); i++) {
        const struct jsym_range *range = (const struct jsym_range *)ranges->bytes + i;
        if (!from->length || !bsearch(range, from->bytes, from->length / sizeof *range,
                                      sizeof *range, compare_ranges))
            note_change(*range);
    }
}

void slices_avoid(struct jsym_buffer ranges)
{
    note_ranges_missing(&ranges, &avoided);
    note_ranges_missing(&avoided, &ranges);
    jsym_buffer_free(&avoided);
    avoided = ranges;
}

bool slices_are_outdated(void)
{
    for (size_t i = 0; i < slice_count(); i++)
        if (slice_at(i)->is_outdated)
            return true;
    return false;
}

void slices_remove_outdated(void)
{
    size_t small = 0, kept = 0;

    for (size_t i = 0; i < slice_count(); i++)
        small += slice_at(i)->is_small;
    bool merges = small > slice_count() - small + SPARE_SMALL_SLICES;
    for (size_t i = 0; i < slice_count(); i++) {
        if (slice_at(i)->is_outdated || (merges && slice_at(i)->is_small))
            printf("remove %zu\n", slice_at(i)->number);
        else
            *slice_at(kept++) = *slice_at(i);
    }
    slices.length = kept * sizeof(struct slice);
}

static int add_slice(struct jsym_buffer *all, const char *folder, const jitsym_function *functions,
                     size_t count)
{
    struct slice slice = {.span = {functions->start, jsym_function_end(&functions[count - 1])},
                          .number = ++latest_number,
                          .is_small = count < SMALL};
    struct symbol_file file = {functions, count, &avoided, MOST_SECTIONS,
                               jsym_host_arch->elf_machine};
    char *path = formatted("%s/%zu.elf", folder, slice.number);
    int error = write_symbol_file(path, &file);

    free(path);
    if (!error) {
        *(struct slice *)must_have(jsym_buffer_extend(all, sizeof slice)) = slice;
        printf("add %zu %" PRIuPTR " %" PRIuPTR "\n", slice.number, slice.span.start,
               slice.span.end);
    }
    return error;
}

static int fill_gap(struct jsym_buffer *all, const char *folder, struct jsym_range gap)
{
    struct jsym_buffer listed = {0};

    list_functions(&listed, gap, &avoided);
    const jitsym_function *functions = (const jitsym_function *)listed.bytes;
    size_t left = JSYM_ITEM_COUNT(listed, *functions);
    int error = listed.failed ? ENOMEM : 0;
    /* In equal shares, so that one more function does not split off a slice of its own. */
    for (size_t shares = (left + MOST_FUNCTIONS - 1) / MOST_FUNCTIONS; shares && !error; shares--) {
        size_t count = left / shares;
        error = add_slice(all, folder, functions, count);
        functions += count;
        left -= count;
    }
    jsym_buffer_free(&listed);
    return error;
}

int slices_add_new(const char *folder)
{
    struct jsym_buffer all = {0};
    uintptr_t end = 0;
    int error = 0;

    for (size_t i = 0; i < slice_count(); i++) {
        if (!error)
            error = fill_gap(&all, folder, (struct jsym_range){end, slice_at(i)->span.start});
        *(struct slice *)must_have(jsym_buffer_extend(&all, sizeof(struct slice))) = *slice_at(i);
        end = slice_at(i)->span.end;
    }
    if (!error)
        error = fill_gap(&all, folder, (struct jsym_range){end, UINTPTR_MAX});
    jsym_buffer_free(&slices);
    slices = all;
    return error;
}

void slices_delete_files(const char *folder)
{
    for (size_t number = 0; number <= latest_number; number++) {
        char *path = formatted("%s/%zu.elf", folder, number);
        unlink(path);
        free(path);
    }
}
