/* Link this file into a program that is built with -fsanitize=address, and run it with `unwind` in
 * JITSYM. Each error report is then followed by the names and lines of its generated frames, which
 * AddressSanitizer shows as "<unknown module>". */
#include <inttypes.h>
#include <jitsym/lookup.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void describe(unsigned long number, uintptr_t pc)
{
    jitsym_location location = {.struct_size = sizeof location};
    char storage[1024];

    if (jitsym_lookup((const void *)pc, &location, storage, sizeof storage) != JITSYM_OK)
        return;
    for (const jitsym_location *at = &location; at; at = at->inlined_into) {
        fprintf(stderr, "generated frame #%lu 0x%" PRIxPTR " in %s", number, pc, at->name);
        if (at->line)
            fprintf(stderr, " %s:%" PRIu32, at->file, at->line);
        fputc('\n', stderr);
    }
}

/* A frame starts like "#1 0x7f2a4c001016". That is the return address less one, as lookup wants. */
static void name_generated_frames(const char *report)
{
    for (char *at = strchr(report, '#'); at; at = strchr(at, '#')) {
        unsigned long number = strtoul(at + 1, &at, 10);

        if (strncmp(at, " 0x", strlen(" 0x")) == 0)
            describe(number, strtoull(at, &at, 16));
    }
}

__attribute__((constructor)) static void watch_reports(void)
{
    if (jitsym_enable_lookup() == JITSYM_OK)
        __asan_set_error_report_callback(name_generated_frames);
}
