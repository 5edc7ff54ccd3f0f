#include "testsuite/unit/support/isolated.h"

#include "testsuite/lib/early_merges.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Turns a deadlock into a failure. No test comes near it. */
enum { WATCHDOG_SECONDS = 600 };

void run_isolated(void **state)
{
    const struct isolated_test *test = *state;
    int status;

    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (!child) {
        /* Otherwise cmocka would go on with the remaining tests in the child. */
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        unsetenv("JITSYM");
        merge_early();
        alarm(WATCHDOG_SECONDS);
        if (test->plain)
            test->plain();
        else
            test->with_argument(test->argument);
        exit(EXIT_SUCCESS);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFSIGNALED(status))
        fail_msg("the test's process ended with: %s", strsignal(WTERMSIG(status)));
    assert_int_equal(WEXITSTATUS(status), EXIT_SUCCESS);
}

void run_isolated_as_root(void **state)
{
    if (geteuid() != 0)
        skip();
    run_isolated(state);
}

static FILE *capture;
static int real_stderr;

void capture_stderr(void)
{
    capture = tmpfile();
    assert_non_null(capture);
    real_stderr = dup(STDERR_FILENO);
    assert_int_equal(dup2(fileno(capture), STDERR_FILENO), STDERR_FILENO);
}

const char *captured_stderr(void)
{
    static char text[4096];

    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    rewind(capture);
    text[fread(text, 1, sizeof text - 1, capture)] = '\0';
    fclose(capture);
    return text;
}
