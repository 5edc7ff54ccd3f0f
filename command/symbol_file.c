#include "command/symbol_file.h"

#include "registrar/symfile/names.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { SMALLEST_PAGE = 4096 };

bool start_registry(const jitsym_listener *listener)
{
    static const jitsym_listener deaf = {.struct_size = sizeof deaf};

    /* With "off", functions are recorded only while there is a listener. */
    return setenv("JITSYM", "off", 1) == 0 &&
           jitsym_add_listener(listener ? listener : &deaf, 0, NULL) == JITSYM_OK;
}

bool meets_any(const struct jsym_buffer *ranges, struct jsym_range place)
{
    const struct jsym_range *first = (const struct jsym_range *)ranges->bytes;
    size_t count = JSYM_ITEM_COUNT(*ranges, *first);

    for (; count > 1; count -= count / 2)
        first += first[count / 2].start < place.end ? count / 2 : 0;
    return count && jsym_ranges_overlap(*first, place);
}

struct listing {
    struct jsym_buffer *functions;
    struct jsym_range place;
    const struct jsym_buffer *avoided;
};

static void list_function(void *context, const jitsym_function *function)
{
    struct listing *listing = context;
    struct jsym_range code = jsym_function_range(function);

    if (listing->place.start <= code.start && code.end <= listing->place.end &&
        !meets_any(listing->avoided, code))
        jsym_buffer_put(listing->functions, function, sizeof *function);
}

void list_functions(struct jsym_buffer *functions, struct jsym_range place,
                    const struct jsym_buffer *avoided)
{
    if (place.start < place.end)
        jitsym_for_each((const void *)place.start, place.end - place.start, list_function,
                        &(struct listing){functions, place, avoided});
}

/* Of two sections that overlap, GDB drops one. So a section stops at each gap that could hold
 * other code, or if those are too many, at the widest. */
static void choose_sections(struct jsym_buffer *sections, const struct symbol_file *file)
{
    size_t cuts = SIZE_MAX;

    if (!file->most_sections) {
        uintptr_t start = file->functions->start;
        jsym_buffer_put(sections, &(struct jsym_range){start, start}, sizeof(struct jsym_range));
        return;
    }
    for (uintptr_t wide = SMALLEST_PAGE; cuts >= file->most_sections; wide *= 2) {
        struct jsym_range section = jsym_function_range(file->functions);
        sections->length = cuts = 0;
        for (size_t i = 1; i < file->count; i++) {
            struct jsym_range gap = {section.end, file->functions[i].start};
            bool is_wide = gap.end - gap.start >= wide;
            if (is_wide || meets_any(file->avoided, gap)) {
                jsym_buffer_put(sections, &section, sizeof section);
                section.start = gap.end;
            }
            section.end = jsym_function_end(&file->functions[i]);
            cuts += is_wide;
        }
        jsym_buffer_put(sections, &section, sizeof section);
    }
}

/* A bare symbol table loads several times faster than DWARF. */
static const struct jsym_format *choose_format(const struct symbol_file *file)
{
    for (size_t i = 0; i < file->count; i++)
        if (file->functions[i].file_count || file->functions[i].shape_id)
            return &jsym_dwarf_format;
    return file->most_sections ? &jsym_names_format : &jsym_dwarf_format;
}

static int write_image(const char *path, const struct jsym_image *image)
{
    FILE *stream = fopen(path, "wb");

    if (!stream)
        return errno;
    int error = fwrite(image->bytes, 1, image->size, stream) == image->size ? 0 : errno;
    return fclose(stream) ? errno : error;
}

int write_symbol_file(const char *path, const struct symbol_file *file)
{
    struct jsym_buffer sections = {0};
    struct jsym_image image;
    int error = ENOMEM;

    choose_sections(&sections, file);
    struct jsym_image_contents contents = {.count = file->count,
                                           .texts = (const struct jsym_range *)sections.bytes,
                                           .text_count =
                                               JSYM_ITEM_COUNT(sections, struct jsym_range)};
    if (!sections.failed &&
        jsym_image_create(&image, choose_format(file), file->functions, &contents)) {
        Elf64_Ehdr *header = (Elf64_Ehdr *)image.bytes;
        const struct jsym_arch *arch = jsym_arch_for_machine(file->machine);
        header->e_machine = file->machine;
        header->e_flags = arch ? arch->elf_flags : 0;
        error = write_image(path, &image);
        jsym_image_destroy(&image);
    }
    jsym_buffer_free(&sections);
    return error;
}
