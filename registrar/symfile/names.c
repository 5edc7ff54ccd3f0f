#include "registrar/symfile/names.h"

static void measure_names(struct jsym_image *image, const jitsym_function *functions, size_t count,
                          struct jsym_extent *extent)
{
    (void)image;
    for (size_t i = 0; i < count; i++)
        extent->bytes[JSYM_PART_STRINGS] += strlen(jitsym_function_name(&functions[i])) + 1;
}

static void write_names(struct jsym_image *image, const jitsym_function *functions, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = jitsym_function_name(&functions[i]);
        jsym_image_put_symbol(image, &functions[i], jsym_part_used(image, JSYM_PART_STRINGS));
        jsym_part_put(image, JSYM_PART_STRINGS, name, strlen(name) + 1);
    }
}

const struct jsym_format jsym_names_format = {
    .magic = JSYM_MAGIC_DWARF,
    .view_count = 1,
    .part_count = JSYM_COMMON_PARTS,
    .section_names = JSYM_COMMON_SECTION_NAMES,
    .section_names_size = sizeof JSYM_COMMON_SECTION_NAMES,
    .measure = measure_names,
    .write = write_names,
};
