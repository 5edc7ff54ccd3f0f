#include "command/command.h"

#include <jitsym.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: jitsym gdb [GDB-ARGUMENT...]\n"
    "       jitsym run [--outputs LIST] [--] PROGRAM [ARGUMENT...]\n"
    "       jitsym convert [--machine NAME] INPUT OUTPUT\n"
    "       jitsym --help | --version\n"
    "\n"
    "Debug and profile a program whose JIT does not use jitsym.\n"
    "\n"
    "  gdb      Start GDB so that it sees generated code: from perf maps and jitdumps,\n"
    "           from a JVM and from Intel's JIT API. JITSYM_GDB names another GDB.\n"
    "  run      Run a program with the agents for Java and for Intel's JIT API.\n"
    "           LIST is a value for JITSYM, such as perf-map,jitdump.\n"
    "  convert  Turn a perf map or a jitdump into an ELF symbol file. NAME is x86-64,\n"
    "           aarch64 or riscv64; by default the jitdump's, or else this machine's.\n"
    "\n"
    "Example: jitsym gdb --args node --perf-basic-prof app.js\n"
    "jitsym(1) has the details.\n";

static void say(const char *format, va_list values, const char *ending)
{
    fputs("jitsym: ", stderr);
    vfprintf(stderr, format, values);
    fputs(ending, stderr);
}

void complain(const char *format, ...)
{
    va_list values;

    va_start(values, format);
    say(format, values, "\n");
    va_end(values);
}

int usage_error(const char *format, ...)
{
    va_list values;

    va_start(values, format);
    say(format, values, ". Try \"jitsym --help\".\n");
    va_end(values);
    return EXIT_USAGE;
}

void *must_have(void *allocated)
{
    if (!allocated) {
        complain("out of memory");
        exit(EXIT_FAILURE);
    }
    return allocated;
}

char *formatted(const char *format, ...)
{
    va_list values;
    char *text;

    va_start(values, format);
    int length = vasprintf(&text, format, values);
    va_end(values);
    return must_have(length < 0 ? NULL : text);
}

void help_if_asked(const char *argument)
{
    if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
        exit(fputs(help, stdout) == EOF || fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
}

const char *take_option(char ***arguments, const char *name)
{
    const char *word = **arguments;
    size_t length = strlen(name);

    if (strncmp(word, name, length) != 0 || (word[length] && word[length] != '='))
        return NULL;
    const char *value = word[length] ? word + length + 1 : *++*arguments;
    if (!value || !*value)
        exit(usage_error("%s needs a value", name));
    ++*arguments;
    return value;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(char **arguments);
    } commands[] = {{"gdb", gdb_command},
                    {"run", run_command},
                    {"convert", convert_command},
                    {"serve", serve_command}};

    if (argc < 2)
        return usage_error("a command is needed");
    help_if_asked(argv[1]);
    if (strcmp(argv[1], "--version") == 0)
        return printf("jitsym %s\n", jitsym_version()) < 0 || fflush(stdout);
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argv + 2);
    return usage_error("\"%s\" is not a command", argv[1]);
}
