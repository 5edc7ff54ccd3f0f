/* The subcommands. Each takes the arguments after its name, ended by NULL, and returns the exit
 * status. */
#ifndef JSYM_COMMAND_H
#define JSYM_COMMAND_H

enum { EXIT_USAGE = 2 };

int gdb_command(char **arguments);
int run_command(char **arguments);
int convert_command(char **arguments);
int serve_command(char **arguments);

/* One line on standard error. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);

/* The same, with a pointer to --help. Returns EXIT_USAGE. */
__attribute__((format(printf, 1, 2))) int usage_error(const char *format, ...);

/* Prints the help if `argument` asks for it, and exits. */
void help_if_asked(const char *argument);

/* If the next argument is "NAME VALUE" or "NAME=VALUE", steps over it and returns the value. Exits
 * if the value is missing. */
const char *take_option(char ***arguments, const char *name);

/* These two exit if memory has run out. */
void *must_have(void *allocated);
__attribute__((format(printf, 1, 2))) char *formatted(const char *format, ...);

#endif
