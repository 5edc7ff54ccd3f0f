/* `jitsym gdb` and `jitsym run`. Both end in exec, so the exit status, the signals and the terminal
 * are the program's own.
 *
 * In the build folder and in an installation alike, jitsym.py and libjitsym.so.0 lie beside the
 * executable, if only as links. The agents lie beside the real library. */
#include "command/command.h"
#include "registrar/support/buffer.h"

#include <errno.h>
#include <jitsym.h>
#include <stdlib.h>
#include <unistd.h>

#define JAVA_AGENT "libjitsym-jvmti.so"
#define JAVA_OPTIONS "JAVA_TOOL_OPTIONS"
#define COLLECTOR "libjitsym-collector.so"
#define COLLECTOR_VARIABLE "INTEL_JIT_PROFILER64"

/* As a shell has them. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* The real path of `name` in the folder of `file`, or NULL if there is no such file. */
static char *find_beside(const char *file, const char *name)
{
    char *real = file ? realpath(file, NULL) : NULL;

    if (!real)
        return NULL;
    *strrchr(real, '/') = '\0';
    char *path = formatted("%s/%s", real, name);
    char *found = realpath(path, NULL);
    free(path);
    free(real);
    return found;
}

static char *find_own(const char *name)
{
    return find_beside("/proc/self/exe", name);
}

static char *find_agent(const char *name)
{
    char *library = find_own(JSYM_SONAME);
    char *agent = find_beside(library, name);

    free(library);
    return agent;
}

/* These two return the variable's new value, or NULL to leave it alone. */

static char *java_options(void)
{
    const char *given = getenv(JAVA_OPTIONS);
    char *agent = given && strstr(given, JAVA_AGENT) ? NULL : find_agent(JAVA_AGENT);
    char *options = NULL;

    /* A JVM ends the path at '=', knows no escapes, and exits if it cannot load an agent. */
    if (agent && strpbrk(agent, "=\"")) {
        complain("leaving out the Java agent, as a JVM cannot take the path %s", agent);
    } else if (agent) {
        const char *quote = strpbrk(agent, " \t\n\v\f\r'") ? "\"" : "";
        options = formatted("%s-agentpath:%s%s%s%s", quote, agent, quote,
                            given && *given ? " " : "", given ? given : "");
    }
    free(agent);
    return options;
}

static char *collector(void)
{
    const char *given = getenv(COLLECTOR_VARIABLE);
    char *path = find_agent(COLLECTOR);

    if (!path || !given || !*given)
        return path;
    if (!strstr(given, COLLECTOR))
        complain("leaving out the collector, as " COLLECTOR_VARIABLE " names another");
    free(path);
    return NULL;
}

static const struct {
    const char *variable;
    char *(*value)(void);
} agents[] = {{JAVA_OPTIONS, java_options}, {COLLECTOR_VARIABLE, collector}};

enum { AGENT_COUNT = sizeof agents / sizeof *agents };

static void set_variable(const char *name, const char *value)
{
    if (setenv(name, value, 1))
        must_have(NULL);
}

static int become(char **command)
{
    execvp(command[0], command);
    int error = errno;
    complain("cannot run %s: %s", command[0], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Only the agents write outputs. Whether the program loads one cannot be told before the exec, so
 * this knows just the certain cases. */
static void warn_of_idle_outputs(const char *program)
{
    static const struct {
        const char *name, *option;
    } runtimes[] = {
        {"node", "--perf-basic-prof"}, {"nodejs", "--perf-basic-prof"}, {"erl", "+JPperf true"}};
    const char *slash = strrchr(program, '/');
    char *java_agent = find_agent(JAVA_AGENT), *intel_agent = find_agent(COLLECTOR);

    if (!java_agent && !intel_agent)
        complain("no agent is installed, so --outputs covers only a JIT that links jitsym");
    free(java_agent);
    free(intel_agent);
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++)
        if (strcmp(slash ? slash + 1 : program, runtimes[i].name) == 0)
            complain("--outputs does not cover the code of %s, which loads no agent. With %s, it "
                     "writes a perf map itself.",
                     runtimes[i].name, runtimes[i].option);
}

int run_command(char **arguments)
{
    const char *outputs = NULL;

    while (*arguments && **arguments == '-') {
        if (strcmp(*arguments, "--") == 0) {
            arguments++;
            break;
        }
        help_if_asked(*arguments);
        outputs = take_option(&arguments, "--outputs");
        if (!outputs)
            return usage_error("run has no option %s", *arguments);
    }
    if (!*arguments)
        return usage_error("run needs a program");
    if (outputs) {
        set_variable("JITSYM", "off"); /* so that the call only checks its argument */
        jitsym_status status = jitsym_configure(outputs);
        if (status)
            return usage_error("--outputs %s: %s", outputs, jitsym_strerror(status));
        set_variable("JITSYM", outputs);
        warn_of_idle_outputs(*arguments);
    }
    for (size_t i = 0; i < AGENT_COUNT; i++) {
        char *value = agents[i].value();
        if (value)
            set_variable(agents[i].variable, value);
        free(value);
    }
    return become(arguments);
}

/* GDB ------------------------------------------------------------------------------------------ */

static void add_word(struct jsym_buffer *words, const char *word)
{
    char **added = must_have(jsym_buffer_extend(words, sizeof word));

    *added = word ? must_have(strdup(word)) : NULL;
}

static void add_early_command(struct jsym_buffer *words, const char *command)
{
    add_word(words, "-iex");
    add_word(words, command);
}

/* Through GDB's environment, which the program then does not inherit. Frees `path`. */
static void tell_script(struct jsym_buffer *words, const char *variable, char *path)
{
    if (path && !getenv(variable)) {
        char *command = formatted("unset environment %s", variable);
        set_variable(variable, path);
        add_early_command(words, command);
        free(command);
    }
    free(path);
}

int gdb_command(char **arguments)
{
    const char *gdb = getenv("JITSYM_GDB");
    char *script = find_own("jitsym.py");
    struct jsym_buffer words = {0};

    if (!script) {
        complain("there is no jitsym.py beside the command. Link to it; do not copy it.");
        return EXIT_FAILURE;
    }
    add_word(&words, gdb && *gdb ? gdb : "gdb");
    tell_script(&words, "JITSYM_COMMAND", realpath("/proc/self/exe", NULL));
    tell_script(&words, "JITSYM_READER", find_own("jitsym-reader.so"));
    for (size_t i = 0; i < AGENT_COUNT; i++) {
        char *value = agents[i].value();
        if (!value)
            continue;
        /* GDB takes all the rest of this argument as it is, even a line break. */
        char *command = formatted("set environment %s=%s", agents[i].variable, value);
        add_early_command(&words, command);
        free(command);
        free(value);
    }
    add_word(&words, "-ix");
    add_word(&words, script);
    free(script);
    add_early_command(&words, "set jitsym-perf-files on");
    add_early_command(&words, "set jitsym-jvm-signals on");
    do
        add_word(&words, *arguments);
    while (*arguments++);

    char **command = (char **)words.bytes;
    int status = become(command);
    while (*command)
        free(*command++);
    jsym_buffer_free(&words);
    return status;
}
