/* Runs the unit tests' seeded workloads. Now and then it writes down what a debugger should say of
 * some addresses, saves some symfiles, and calls sample_point.
 *
 * Usage: model FOLDER dense|sparse|streams POPULATION CHURN_STEPS */
#include "format/compact.h"
#include "testsuite/lib/early_merges.h"
#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/random.h"
#include "testsuite/unit/support/require.h"
#include "testsuite/unit/support/workload.h"

#include <limits.h>
#include <sys/mman.h>

enum { LIVE_SAMPLES = 12, RECENT_CHANGES = 6, POINTS_IN_CHURN = 4 };

static const char *folder;

static void sample_point(void)
{
}

static FILE *create(const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "wb");
    REQUIRE(file, "cannot write %s", path);
    return file;
}

static struct place first_line_of(const struct description *description)
{
    struct place place = {0};

    for (uint32_t offset = 0; !place.line && offset < description->size; offset++)
        place = place_at(description, offset);
    return place;
}

/* Code with no line gets that of the code before it, or else the function's opening line. */
static void write_line(FILE *out, const struct description *description, uint32_t offset)
{
    struct place opening = first_line_of(description);
    struct place place = place_at(description, offset);
    uint32_t before = offset;

    if (!opening.line)
        return;
    while (!place.line && before)
        place = place_at(description, --before);
    bool lacks_source = place.line && before != offset;
    if (!place_at(description, 0).line && description->declared.line)
        opening = description->declared;
    if (!place.line)
        place = opening;
    fprintf(out, " %s %u%s%s", strrchr(place.file, '/') + 1, place.line,
            place.file != opening.file ? " other-file" : "", lacks_source ? " no-source" : "");
}

/* A line of the form: address [name offset [file line ["other-file"] ["no-source"]]] */
static void write_sample(FILE *out, const struct model *model, uintptr_t address)
{
    const struct function *function = model_find(model, address);

    fprintf(out, "%#lx", address);
    if (function) {
        struct description description = describe(*function);
        fprintf(out, " %s %lu", description.name, address - function->start);
        write_line(out, &description, address - function->start);
        free_description(&description);
    }
    fputc('\n', out);
}

static void write_samples(const struct model *model, const struct workload *workload,
                          const struct change *recent)
{
    static uint64_t random;
    FILE *out = create("samples");

    for (int i = 0; i < LIVE_SAMPLES && model->count; i++) {
        struct function function = model->functions[random_below(&random, model->count)];
        write_sample(out, model, function.start + random_below(&random, function.size));
    }
    for (int i = 0; i < RECENT_CHANGES; i++) {
        if (recent[i].from)
            write_sample(out, model, recent[i].from);
        if (recent[i].function.start)
            write_sample(out, model, recent[i].function.start);
        if (workload->holes[i].size)
            write_sample(out, model, workload->holes[i].start + workload->holes[i].size / 2);
    }
    fclose(out);
}

static const char *history_of(const struct jit_entry *entry)
{
    const struct jsym_symfile_header *header = (const void *)(entry->symfile + sizeof(Elf64_Ehdr));
    struct elf elf = parse_elf(entry->symfile);

    if (elf.symbol_count - 1 > header->sorted_count)
        return "appended";
    for (size_t i = 1; i < elf.symbol_count; i++)
        if (elf.symbols[i].st_shndx == SHN_UNDEF)
            return "erased";
    return header->sorted_count > 1 ? "merged" : "fresh";
}

/* Keeps one of each history and view. A names view follows its compact symfile on the list. */
static void save_symfiles(unsigned point)
{
    const char *history = "";

    for (const struct jit_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next) {
        bool is_names_view = kind_of(entry) == SYMFILE_NAMES;
        char name[64];
        if (!is_names_view)
            history = history_of(entry);
        snprintf(name, sizeof name, "%s.%u%s.symfile", history, point,
                 is_names_view ? ".names" : "");
        FILE *out = create(name);
        fwrite(entry->symfile, 1, entry->size, out);
        fclose(out);
    }
}

static void stop(const struct model *model, const struct workload *workload,
                 const struct change *recent)
{
    static unsigned point;

    write_samples(model, workload, recent);
    save_symfiles(++point);
    sample_point();
}

/* GDB 13 gets no lines from the reader for a file that it cannot open. */
static void create_source_files(void)
{
    choose_source_folder(folder);
    for (unsigned i = 0; i < SOURCE_FILE_COUNT; i++)
        fclose(create(strrchr(source_file(i), '/') + 1));
}

static enum layout layout_named(const char *name)
{
    if (strcmp(name, "dense") == 0)
        return LAYOUT_DENSE;
    return strcmp(name, "sparse") == 0 ? LAYOUT_SPARSE : LAYOUT_STREAMS;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 5, "usage: model FOLDER LAYOUT POPULATION CHURN_STEPS");
    struct workload workload = {layout_named(argv[2]), strtoul(argv[3], NULL, 10),
                                strtoul(argv[4], NULL, 10), .wild_odds = 16};
    struct change recent[RECENT_CHANGES] = {0};
    struct model model = {0};
    struct change change;

    merge_early();
    folder = argv[1];
    create_source_files();
    workload.arena =
        mmap(NULL, workload_arena_size(&workload), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(workload.arena != MAP_FAILED, "no arena");

    for (size_t step = 0; workload_next(&workload, &model, &change); step++) {
        size_t interval = workload.churn_steps / POINTS_IN_CHURN;
        if (workload.phase != PHASE_GROW && (workload.steps_in_phase - 1) % interval == 0)
            stop(&model, &workload, recent);
        REQUIRE(perform_change(&change) == JITSYM_OK, "step %zu failed", step);
        model_apply(&model, &change);
        recent[step % RECENT_CHANGES] = change;
    }
    stop(&model, &workload, recent);
    model_free(&model);
    return EXIT_SUCCESS;
}
