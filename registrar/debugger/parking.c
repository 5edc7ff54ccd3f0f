#include "registrar/debugger/parking.h"

#include "registrar/support/memory.h"

static void shift_functions(jitsym_function *functions, size_t count, uintptr_t shift)
{
    for (size_t i = 0; i < count; i++)
        functions[i].start += shift;
}

bool jsym_park(struct jsym_parking *parking, struct jsym_partition *partition,
               jitsym_function *functions, size_t count)
{
    struct jsym_announcer *announcer = &partition->announcer;

    parking->memory = jsym_calloc(1, jsym_function_end(&functions[count - 1]) - functions->start);
    if (!parking->memory)
        return false;
    parking->shift = (uintptr_t)parking->memory - functions->start;
    shift_functions(functions, count, parking->shift);
    parking->symfile =
        jsym_symfile_create(partition->format, functions, count, (struct jsym_room){0});
    if (parking->symfile) {
        jsym_announcer_queue(announcer, parking->symfile);
        announcer->new_symfile = parking->symfile;
        for (size_t i = 0; i < count; i++)
            jsym_announcer_note_added(announcer, &functions[i]);
    } else {
        jsym_free(parking->memory);
    }
    shift_functions(functions, count, -parking->shift);
    return parking->symfile != NULL;
}

void jsym_unpark(struct jsym_parking *parking, struct jsym_partition *partition)
{
    parking->symfile->usage.count = 0;
    jsym_announcer_retire(&partition->announcer, parking->symfile);
    jsym_partition_announce(partition);
    jsym_free(parking->memory);
}
