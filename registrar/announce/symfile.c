#include "registrar/announce/symfile.h"

#include "registrar/announce/script.h"
#include "registrar/announce/sentinels.h"
#include "registrar/support/memory.h"

bool jsym_plan_begin(struct jsym_symfile_plan *plan, const struct jsym_format *format,
                     bool is_single)
{
    *plan = (struct jsym_symfile_plan){.symfile = jsym_malloc(sizeof *plan->symfile)};
    if (!plan->symfile)
        return false;
    plan->symfile->usage = (struct jsym_usage){0};
    plan->symfile->listing = (struct jsym_listing){0};
    jsym_image_init(&plan->symfile->image, format, is_single);
    return true;
}

void jsym_plan_add(struct jsym_symfile_plan *plan, const jitsym_function *functions, size_t count)
{
    struct jsym_usage *usage = &plan->symfile->usage;

    usage->count += count;
    for (size_t i = 0; i < count; i++) {
        usage->weight += jsym_weight(&functions[i]);
        plan->flags |= functions[i].flags;
    }
    jsym_plan_text(&plan->text, functions, count);
    jsym_image_measure(&plan->symfile->image, functions, count, &plan->extent);
}

bool jsym_plan_allocate(struct jsym_symfile_plan *plan, struct jsym_room room)
{
    struct jsym_symfile *symfile = plan->symfile;
    struct jsym_image_contents contents = {.count = symfile->usage.count,
                                           .with_room = room.is_wanted,
                                           .expected = room.expected,
                                           .descriptor = jsym_descriptor_address(),
                                           .control = jsym_script_control_address()};
    unsigned flags = plan->flags | (room.expected ? room.expected->flags : 0);

    symfile->span = plan->text.span;
    if (flags & JSYM_HAS_SCOPES && symfile->image.format->extended)
        contents.sentinel = jsym_choose_sentinel(contents.count > 1);
    bool is_allocated = jsym_choose_text(&plan->text, &contents) &&
                        jsym_image_allocate(&symfile->image, &plan->extent, &contents);
    jsym_buffer_free(&plan->text.cuts);
    return is_allocated;
}

void jsym_plan_abandon(struct jsym_symfile_plan *plan)
{
    jsym_buffer_free(&plan->text.cuts);
    jsym_symfile_destroy(plan->symfile);
}

struct jsym_symfile *jsym_symfile_create(const struct jsym_format *format,
                                         const jitsym_function *functions, size_t count,
                                         struct jsym_room room)
{
    struct jsym_symfile_plan plan;

    if (!jsym_plan_begin(&plan, format, count == 1))
        return NULL;
    jsym_plan_add(&plan, functions, count);
    if (!jsym_plan_allocate(&plan, room)) {
        jsym_plan_abandon(&plan);
        return NULL;
    }
    jsym_image_write(&plan.symfile->image, functions, count);
    jsym_image_finish(&plan.symfile->image);
    return plan.symfile;
}

void jsym_symfile_destroy(struct jsym_symfile *symfile)
{
    jsym_image_destroy(&symfile->image);
    jsym_free(symfile);
}

struct jsym_symfile *jsym_symfile_for_one(struct jsym_spare_symfiles *spares,
                                          const struct jsym_format *format,
                                          const jitsym_function *function)
{
    if (spares->count) {
        struct jsym_symfile *symfile = spares->symfiles[--spares->count];
        if (jsym_image_reuse(&symfile->image, function)) {
            symfile->span = jsym_function_range(function);
            symfile->usage = (struct jsym_usage){.count = 1, .weight = jsym_weight(function)};
            symfile->listing = (struct jsym_listing){0};
            return symfile;
        }
        jsym_symfile_destroy(symfile);
    }
    return jsym_symfile_create(format, function, 1, (struct jsym_room){0});
}

void jsym_symfile_release(struct jsym_spare_symfiles *spares, struct jsym_symfile *symfile)
{
    enum { LARGEST_SPARE = 4096, MOST_CACHED_TYPE_BYTES = 128 << 10 };
    const struct jsym_image *image = &symfile->image;

    if (!jsym_is_shared(symfile) && image->size - image->types.cached.length <= LARGEST_SPARE &&
        image->types.cached.length <= MOST_CACHED_TYPE_BYTES &&
        spares->count < sizeof spares->symfiles / sizeof *spares->symfiles)
        spares->symfiles[spares->count++] = symfile;
    else
        jsym_symfile_destroy(symfile);
}

void jsym_spare_symfiles_clear(struct jsym_spare_symfiles *spares)
{
    while (spares->count)
        jsym_symfile_destroy(spares->symfiles[--spares->count]);
}
