/* The files of handed-over text: their names, their lifetimes, and failures. */
#include "testsuite/unit/support/allocator.h"
#include "testsuite/unit/support/isolated.h"
#include "testsuite/unit/support/require.h"

#include <fcntl.h>
#include <glob.h>
#include <jitsym/source.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char root[] = "/tmp/jitsym-source-test-XXXXXX";

static size_t count_matches(const char *below_root)
{
    char pattern[sizeof root + 16];
    glob_t found = {0};

    snprintf(pattern, sizeof pattern, "%s/%s", root, below_root);
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static size_t text_count(void)
{
    return count_matches("*/*");
}

static jitsym_source *add(const char *name)
{
    jitsym_source *source;

    assert_int_equal(jitsym_add_source(name, "text", 4, &source), JITSYM_OK);
    return source;
}

static void check_name(const char *name, const char *expected)
{
    jitsym_source *source = add(name);
    const char *path = jitsym_source_file(source);

    assert_memory_equal(path, root, strlen(root));
    assert_string_equal(strrchr(path, '/') + 1, expected);
    assert_int_equal(access(path, R_OK), 0);
    assert_int_equal(jitsym_release_source(source), JITSYM_OK);
    assert_int_equal(text_count(), 0);
}

static void names_are_text(void)
{
    char name[JITSYM_MAX_FILE_LENGTH + 1] = "";

    check_name("../../x", ".._.._x");
    check_name("/x", "_x");
    check_name("..", "__");
    check_name(".", "_");
    check_name("a\nb\x1b %s $(x) é", "a_b_ %s $(x) é");
    memset(name, 'n', JITSYM_MAX_FILE_LENGTH);
    check_name(name, name + JITSYM_MAX_FILE_LENGTH - 255);
}

static void bad_input(void)
{
    char name[JITSYM_MAX_FILE_LENGTH + 2] = "";
    jitsym_source *source;

    memset(name, 'n', sizeof name - 1);
    assert_int_equal(jitsym_add_source(name, "", 0, &source), JITSYM_ERROR_FILE_TOO_LONG);
    assert_int_equal(jitsym_add_source("", "", 0, &source), JITSYM_ERROR_NO_FILE);
    assert_int_equal(jitsym_add_source(NULL, "", 0, &source), JITSYM_ERROR_NO_FILE);
    assert_int_equal(jitsym_add_source("a", NULL, 1, &source), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(jitsym_add_source("a", "", 0, NULL), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_null(jitsym_source_file(source));
    assert_int_equal(jitsym_release_source(source), JITSYM_OK);
    assert_int_equal(count_matches("*"), 0);
}

static void off_writes_nothing(void)
{
    jitsym_configure("off");
    jitsym_source *source = add("a");
    assert_string_equal(jitsym_source_file(source), "a");
    assert_int_equal(count_matches("*"), 0);
    jitsym_release_source(source);
    assert_int_equal(allocator.live_blocks, 0);
}

static void a_failed_write_leaves_nothing(void)
{
    static const char text[8192];
    jitsym_source *source;

    capture_stderr();
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096});
    jitsym_status status = jitsym_add_source("a", text, sizeof text, &source);
    const char *said = captured_stderr();
    assert_ptr_equal(strstr(said, "jitsym: a source text could not be written: "), said);
    assert_non_null(strstr(said, "File too large"));
    assert_int_equal(status, JITSYM_ERROR_OUTPUT_FAILED);
    assert_int_equal(text_count(), 0);
}

static void no_memory_leaves_nothing(void)
{
    jitsym_source *source = NULL;

    jitsym_configure("gdb");
    size_t blocks = allocator.live_blocks;
    for (size_t nth = 1; !source; nth++) {
        allocator.fail_at = allocator.calls + nth;
        jitsym_status status = jitsym_add_source("a", "", 0, &source);
        assert_int_equal(status, source ? JITSYM_OK : JITSYM_ERROR_NO_MEMORY);
        jitsym_release_source(source);
        assert_int_equal(text_count(), 0);
        assert_int_equal(allocator.live_blocks, blocks);
    }
}

static void a_child_delays_only_older_texts(void)
{
    jitsym_source *older = add("older");
    int ends[2];
    char byte;

    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (!child) {
        close(ends[1]);
        add("the child's");
        exit((int)read(ends[0], &byte, 1));
    }
    jitsym_release_source(older);
    jitsym_release_source(add("newer"));
    assert_int_equal(count_matches("*/*/older"), 1);
    assert_int_equal(count_matches("*/*/newer"), 0);
    close(ends[1]);
    waitpid(child, NULL, 0);
    assert_int_equal(text_count(), 1);
    jitsym_release_source(add("last"));
    assert_int_equal(text_count(), 0);
}

static void the_host_closes_every_descriptor(void)
{
    jitsym_source *source = add("a");

    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
    jitsym_release_source(source);
    check_name("b", "b");
}

/* The host's descriptors are for the very same folder. */
static void the_host_reuses_our_descriptor(void)
{
    enum { END = 600 };
    jitsym_source *source = add("a");
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s", jitsym_source_file(source));
    *strrchr(path, '/') = '\0';
    *strrchr(path, '/') = '\0';
    for (int fd = STDERR_FILENO + 1; fd < END; fd++) {
        close(fd);
        assert_int_equal(open(path, O_RDONLY | O_DIRECTORY), fd);
    }
    pid_t child = fork();
    if (!child)
        _exit(EXIT_SUCCESS);
    assert_int_equal(waitpid(child, NULL, 0), child);
    jitsym_release_source(source);
    assert_int_equal(text_count(), 0);
    for (int fd = STDERR_FILENO + 1; fd < END; fd++)
        assert_int_equal(fcntl(fd, F_GETFD), 0);
}

/* As a server's worker does, after its parent has handed over a text. */
static void a_child_drops_its_privileges(void)
{
    enum { OTHER_USER = 12345 };
    jitsym_source *source = add("the parent's");
    int status;

    assert_int_equal(chmod(root, S_ISVTX | ACCESSPERMS), 0);
    pid_t child = fork();
    if (!child) {
        jitsym_source *own;
        exit(setuid(OTHER_USER) || jitsym_add_source("the child's", "", 0, &own) ||
             access(jitsym_source_file(own), R_OK));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(chmod(root, S_IRWXU), 0);
    assert_int_equal(status, 0);
    assert_int_equal(access(jitsym_source_file(source), R_OK), 0);
    assert_int_equal(count_matches("*"), 1);
    jitsym_release_source(source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ISOLATED(names_are_text),
                                       ISOLATED(bad_input),
                                       ISOLATED(off_writes_nothing),
                                       ISOLATED(a_failed_write_leaves_nothing),
                                       ISOLATED(no_memory_leaves_nothing),
                                       ISOLATED(a_child_delays_only_older_texts),
                                       ISOLATED(the_host_closes_every_descriptor),
                                       ISOLATED(the_host_reuses_our_descriptor),
                                       ISOLATED_AS_ROOT(a_child_drops_its_privileges)};

    REQUIRE(mkdtemp(root) && setenv("JITSYM_DIR", root, 1) == 0, "no folder");
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    REQUIRE(rmdir(root) == 0, "files were left in %s", root);
    return failures;
}
