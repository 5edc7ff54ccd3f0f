#include "registrar/debugger/tracer.h"

#include "format/arch.h"
#include "registrar/core/lock.h"
#include "registrar/debugger/deferral.h"
#include "registrar/debugger/descriptor.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

size_t jsym_trap_size(const uint8_t *code, size_t available)
{
    for (size_t i = 0; i < JSYM_MAX_TRAPS; i++) {
        const struct jsym_trap *trap = &jsym_host_arch->traps[i];
        if (trap->size && trap->size <= available && memcmp(code, trap->bytes, trap->size) == 0)
            return trap->size;
    }
    return 0;
}

bool jsym_is_debugged(void)
{
    return jsym_trap_size(jsym_descriptor_hook(), SIZE_MAX) != 0;
}

enum { STATUS_BYTES = 1024 };

/* Leaves the text empty if the file cannot be read. */
static void read_process_status(const char *path, char status[STATUS_BYTES])
{
    jsym_hold_off_cancellation();
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, status, STATUS_BYTES - 1);

    status[length > 0 ? length : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

/* 0: none. */
static long tracer_id(void)
{
    static const char field[] = "\nTracerPid:\t";
    char status[STATUS_BYTES];

    read_process_status("/proc/self/status", status);
    const char *line = strstr(status, field);
    return line ? strtol(line + sizeof field - 1, NULL, 10) : 0;
}

bool jsym_is_traced(void)
{
    return tracer_id() != 0;
}

bool jsym_is_debugged_by_lldb(void)
{
    static const char server[] = "Name:\tlldb-server";
    char path[sizeof "/proc/-9223372036854775808/status"];
    char status[STATUS_BYTES];

    if (!jsym_is_debugged() || jsym_script_is_in_charge())
        return false;
    snprintf(path, sizeof path, "/proc/%ld/status", tracer_id());
    read_process_status(path, status);
    return strncmp(status, server, sizeof server - 1) == 0;
}
