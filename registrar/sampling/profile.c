#include "registrar/sampling/profile.h"

#include "registrar/support/text.h"
#include "registrar/support/word_map.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

size_t jsym_profile_next_string(struct jsym_profile *profile)
{
    if (!profile->strings.length)
        jsym_buffer_put_zeros(&profile->strings, 1);
    return profile->strings.length;
}

uint32_t jsym_profile_add_routine(struct jsym_profile *profile, const char *name)
{
    struct jsym_routine routine = {.name = jsym_profile_next_string(profile)};
    uint32_t index = jsym_routine_count(profile);

    jsym_put_printable(&profile->strings, name);
    jsym_buffer_put_zeros(&profile->strings, 1);
    jsym_buffer_put(&profile->routines, &routine, sizeof routine);
    return index;
}

bool jsym_profile_has_failed(const struct jsym_profile *profile)
{
    return profile->strings.failed || profile->routines.failed || profile->places.failed ||
           profile->objects.failed || profile->nodes.failed || profile->tallies[JSYM_ARCS].failed ||
           profile->tallies[JSYM_SAMPLES].failed;
}

void jsym_profile_free(struct jsym_profile *profile)
{
    jsym_buffer_free(&profile->strings);
    jsym_buffer_free(&profile->routines);
    jsym_buffer_free(&profile->places);
    jsym_buffer_free(&profile->objects);
    jsym_buffer_free(&profile->nodes);
    for (unsigned kind = 0; kind < JSYM_TALLY_KINDS; kind++)
        jsym_buffer_free(&profile->tallies[kind]);
}

/* Native code ---------------------------------------------------------------------------------- */

uint32_t jsym_profile_add_object_routine(struct jsym_profile *profile, const char *path)
{
    const char *slash = strrchr(path, '/');
    char name[NAME_MAX + sizeof "[]"];

    snprintf(name, sizeof name, "[%.*s]", NAME_MAX, slash ? slash + 1 : path);
    return jsym_profile_add_routine(profile, name);
}

/* What an object does not export goes under the object's name, so that its calls still count. */
static uint32_t add_native_routine(struct jsym_profile *profile, const Dl_info *info)
{
    if (info->dli_sname)
        return jsym_profile_add_routine(profile, info->dli_sname);
    return jsym_profile_add_object_routine(profile, info->dli_fname ? info->dli_fname : "unknown");
}

static uint32_t find_native_routine(struct jsym_profile *profile,
                                    struct jsym_word_map *number_by_start, uintptr_t address)
{
    Dl_info info;

    if (!dladdr((const void *)address, &info))
        info = (Dl_info){0};
    uintptr_t start = (uintptr_t)(info.dli_sname ? info.dli_saddr : info.dli_fbase);
    uint64_t number = jsym_word_map_get(number_by_start, start);
    if (number)
        return (uint32_t)number - 1;

    uint32_t index = add_native_routine(profile, &info);
    profile->routines.failed |= !jsym_word_map_set(number_by_start, start, index + UINT64_C(1));
    if (!profile->routines.failed)
        jsym_profile_routine(profile, index)->is_unknown = !info.dli_fname;
    return index;
}

static bool is_unknown(const struct jsym_profile *profile, uint32_t place)
{
    return jsym_profile_routine(profile, jsym_profile_place(profile, place)->routine)->is_unknown;
}

static void skip_unknown_arcs(struct jsym_profile *profile)
{
    size_t kept = 0;

    for (size_t i = 0; i < jsym_tally_count(profile, JSYM_ARCS); i++) {
        struct jsym_tally arc = *jsym_profile_tally(profile, JSYM_ARCS, i);
        if (is_unknown(profile, arc.places[0]) || is_unknown(profile, arc.places[1]))
            profile->calls_skipped += arc.count;
        else
            *jsym_profile_tally(profile, JSYM_ARCS, kept++) = arc;
    }
    profile->tallies[JSYM_ARCS].length = kept * sizeof(struct jsym_tally);
}

void jsym_profile_name_native_code(struct jsym_profile *profile)
{
    struct jsym_word_map number_by_start = {0};

    for (uint32_t i = 0; i < jsym_place_count(profile); i++) {
        struct jsym_place *place = jsym_profile_place(profile, i);
        if (place->routine == JSYM_NO_ROUTINE)
            place->routine = find_native_routine(profile, &number_by_start, place->address);
    }
    jsym_word_map_free(&number_by_start);
    if (!jsym_profile_has_failed(profile))
        skip_unknown_arcs(profile);
}
