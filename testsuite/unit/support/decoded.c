#include "testsuite/unit/support/decoded.h"

#include "testsuite/unit/support/require.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

void add_place(struct decoded *function, struct place place, const char *directory)
{
    if (place.line) {
        char *path = zeroed(strlen(directory) + strlen(place.file) + 2, 1);
        stpcpy(stpcpy(stpcpy(path, directory), *directory ? "/" : ""), place.file);
        place.file = path;
    } else {
        place = (struct place){.offset = place.offset};
    }
    function->places = with_room(function->places, function->place_count, sizeof place);
    function->places[function->place_count++] = place;
}

void free_places(struct decoded *function)
{
    for (size_t i = 0; i < function->place_count; i++)
        free((void *)function->places[i].file);
    free(function->places);
}

static bool is_whole_path_of(const char *actual, const char *given)
{
    static char directory[PATH_MAX];

    if (*given == '/')
        return strcmp(actual, given) == 0;
    if (!*directory)
        REQUIRE(getcwd(directory, sizeof directory), "no working directory");
    size_t length = strlen(directory);
    return strncmp(actual, directory, length) == 0 && actual[length] == '/' &&
           strcmp(actual + length + 1, given) == 0;
}

static void compare_place(const struct decoded *actual, const struct description *d,
                          uint32_t offset)
{
    struct place want = place_at(d, offset);
    struct place got = {0};

    for (size_t i = 0; i < actual->place_count && actual->places[i].offset <= offset; i++)
        got = actual->places[i];
    REQUIRE(got.line == want.line && got.column == want.column &&
                (!got.line || is_whole_path_of(got.file, want.file)),
            "%.20s+%u is at %s:%u:%u, not %s:%u:%u", d->name, offset, got.line ? got.file : "",
            got.line, got.column, want.line ? want.file : "", want.line, want.column);
}

/* Both sides are constant between their rows, so these offsets stand for all. */
static void compare_lines(const struct decoded *actual, const struct description *d)
{
    compare_place(actual, d, 0);
    for (size_t i = 0; i < d->line_count; i++)
        if (d->lines[i].offset < d->size)
            compare_place(actual, d, d->lines[i].offset);
    for (size_t i = 0; i < actual->place_count; i++) {
        uint32_t offset = actual->places[i].offset;
        REQUIRE(offset < d->size && (!i || offset > actual->places[i - 1].offset),
                "%.20s has a misplaced row at %u", d->name, offset);
        compare_place(actual, d, offset);
    }
}

/* Returns the offset from which the decoded frame holds. */
static uint32_t compare_frame(const struct decoded *actual, const struct description *d,
                              uint32_t offset)
{
    uint32_t since = 0;
    struct frame got = actual->frame_at(actual, offset, &since);
    struct frame want = frame_at(d->rules, d->rule_count, offset);

    REQUIRE(got.cfa_reg == want.cfa_reg && got.cfa_distance == want.cfa_distance,
            "%.20s+%u has the CFA r%u%+ld, not r%u%+ld", d->name, offset, got.cfa_reg,
            got.cfa_distance, want.cfa_reg, want.cfa_distance);
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        REQUIRE(got.saved[reg] == want.saved[reg] &&
                    (!got.saved[reg] || got.from_cfa[reg] == want.from_cfa[reg]),
                "%.20s+%u has the wrong rule for r%u", d->name, offset, reg);
    REQUIRE(since <= offset, "%.20s+%u follows a later rule", d->name, offset);
    return since;
}

static void compare_rules(const struct decoded *actual, const struct description *d)
{
    bool has_rules = false;

    for (size_t i = 0; i < d->rule_count; i++)
        has_rules |= d->rules[i].offset < d->size;
    REQUIRE(has_rules == (actual->frame_at != NULL), "%.20s gained or lost its rules", d->name);
    if (!has_rules)
        return;
    for (size_t i = 0; i < d->rule_count; i++)
        if (d->rules[i].offset < d->size)
            compare_frame(actual, d, d->rules[i].offset);
    /* Then each decoded row, last to first, at both its ends. */
    for (uint32_t end = d->size; end;) {
        end = compare_frame(actual, d, end - 1);
        compare_frame(actual, d, end);
    }
}

void require_same(const struct decoded *actual, struct function expected)
{
    struct description d = describe(expected);

    REQUIRE(strcmp(actual->name, d.name) == 0, "%.20s is named %.20s", d.name, actual->name);
    REQUIRE(actual->start == expected.start && actual->size == expected.size,
            "%.20s has the wrong range", d.name);
    REQUIRE(actual->declared.line == d.declared.line &&
                (!d.declared.line || strcmp(actual->declared.file, d.declared.file) == 0 ||
                 is_whole_path_of(actual->declared.file, d.declared.file)),
            "%.20s has the wrong declaration", d.name);
    compare_lines(actual, &d);
    compare_rules(actual, &d);
    free_description(&d);
}
