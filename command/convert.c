/* `jitsym convert`. */
#include "command/command.h"
#include "command/input.h"
#include "command/symbol_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* Well below the number that ELF's 16 bits can count. */
enum { MOST_SECTIONS = 16384 };

static uint16_t machine_named(const char *name)
{
    static const struct {
        const char *name;
        uint16_t number;
    } machines[] = {{"x86-64", EM_X86_64},
                    {"x86_64", EM_X86_64},
                    {"aarch64", EM_AARCH64},
                    {"riscv64", EM_RISCV}};

    for (size_t i = 0; i < sizeof machines / sizeof *machines; i++)
        if (strcasecmp(name, machines[i].name) == 0)
            return machines[i].number;
    return EM_NONE;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;

    return !stat(one, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Anyone can put a file into /tmp, and a debugger writes breakpoints where its symbols say. */
static FILE *open_trusted(const char *path)
{
    FILE *stream = fopen(path, "rb");
    struct stat status;

    if (!stream || fstat(fileno(stream), &status))
        complain("cannot read %s: %s", path, strerror(errno));
    else if (status.st_uid != 0 && status.st_uid != geteuid())
        complain("%s belongs to another user (%u). If you trust it, convert a copy.", path,
                 (unsigned)status.st_uid);
    else
        return stream;
    if (stream)
        fclose(stream);
    return NULL;
}

static bool read_file(struct input *input, const char *path)
{
    static uint8_t piece[1 << 16];
    FILE *stream = open_trusted(path);

    if (!stream)
        return false;
    while (!feof(stream) && !ferror(stream) && input->format != ABANDONED)
        input_read(input, piece, fread(piece, 1, sizeof piece, stream));
    bool is_read = !ferror(stream);
    if (!is_read)
        complain("cannot read %s: %s", path, strerror(errno));
    fclose(stream);
    input_end(input);
    return is_read;
}

static int write_functions(const struct input *input, char **paths, uint16_t machine)
{
    struct jsym_buffer functions = {0};
    const struct jsym_buffer nothing = {0};

    list_functions(&functions, (struct jsym_range){0, UINTPTR_MAX}, &nothing);
    struct symbol_file file = {.functions = (const jitsym_function *)functions.bytes,
                               .count = JSYM_ITEM_COUNT(functions, jitsym_function),
                               .avoided = &nothing,
                               .most_sections = MOST_SECTIONS,
                               .machine = machine};
    int error = functions.failed ? ENOMEM : file.count ? write_symbol_file(paths[1], &file) : 0;
    jsym_buffer_free(&functions);

    if (error)
        complain("cannot write %s: %s", paths[1], strerror(error));
    else if (*input->problem && file.count)
        complain("%s: %s. %s has what could be read.", paths[0], input->problem, paths[1]);
    else if (!file.count)
        complain("%s: %s", paths[0], *input->problem ? input->problem : "it lists no functions");
    return error || *input->problem || !file.count ? EXIT_FAILURE : EXIT_SUCCESS;
}

int convert_command(char **arguments)
{
    uint16_t machine = EM_NONE;
    struct input input = {0};
    int status = EXIT_FAILURE;

    while (*arguments && **arguments == '-') {
        if (strcmp(*arguments, "--") == 0) {
            arguments++;
            break;
        }
        help_if_asked(*arguments);
        const char *name = take_option(&arguments, "--machine");
        if (!name)
            return usage_error("convert has no option %s", *arguments);
        machine = machine_named(name);
        if (!machine)
            return usage_error("the machine \"%s\" is unknown", name);
    }
    if (!arguments[0] || !arguments[1] || arguments[2])
        return usage_error("convert needs an input file and an output file");
    if (is_same_file(arguments[0], arguments[1]))
        return usage_error("the output would overwrite %s", arguments[0]);
    if (!start_registry(NULL))
        must_have(NULL);
    input.infers_rules = !machine || machine == jsym_host_arch->elf_machine;
    if (read_file(&input, arguments[0])) {
        if (!machine)
            machine = input.machine ? (uint16_t)input.machine : jsym_host_arch->elf_machine;
        status = write_functions(&input, arguments, machine);
    }
    input_free(&input);
    return status;
}
