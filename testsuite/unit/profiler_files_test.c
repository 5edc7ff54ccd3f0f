/* The files that grow record by record: under threads, kills, forks and failures. */
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/require.h"
#include "testsuite/unit/support/scratch_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 32, THREADS = 4, EACH = 500, SLOTS = THREADS * EACH, PAGE = 4096 };
enum { FIRST_TAKEN = STDERR_FILENO + 1, END_OF_TAKEN = 600 };

static uint8_t code[SLOTS][SIZE];

static void add(unsigned number)
{
    char name[32];

    snprintf(name, sizeof name, "function_%u", number);
    jitsym_builder *b = jitsym_begin(name);
    jitsym_line(b, 0, "/a.js", number + 1, 0);
    jitsym_cfa(b, 1, JITSYM_X86_64_RSP, 16);
    memset(code[number % SLOTS], (int)number, SIZE);
    assert_ok(jitsym_commit(b, code[number % SLOTS], SIZE));
}

/* Readers: each checks every whole record, and counts the functions -----------------------------
 */

struct contents {
    size_t functions;
    size_t size;
    size_t whole_size;
};

static uint64_t number_at(const char *bytes, size_t size)
{
    uint64_t number = 0;

    memcpy(&number, bytes, size);
    return number;
}

static unsigned check_function(const char *name, uint64_t address)
{
    assert_memory_equal(name, "function_", strlen("function_"));
    unsigned number = (unsigned)strtoul(name + strlen("function_"), NULL, 10);
    assert_int_equal(address, (uintptr_t)code[number % SLOTS]);
    return number;
}

static size_t read_line(const char *line, size_t left, size_t *functions)
{
    const char *end = memchr(line, '\n', left);
    char *rest;

    if (!end)
        return 0;
    uint64_t start = strtoull(line, &rest, 16);
    uint64_t second = strtoull(rest, &rest, 16);
    assert_true(second == SIZE || second == start + SIZE);
    check_function(rest + 1, start);
    ++*functions;
    return (size_t)(end - line) + 1;
}

/* A function's records: UNWINDING_INFO and LOAD for its shadow, then those with DEBUG_INFO between.
 */
static size_t read_jitdump_function(const char *start, size_t left, size_t *functions)
{
    static const unsigned ids[] = {4, 0, 4, 2, 0};
    static uint64_t latest_index;
    const char *records[COUNT_OF(ids)];
    size_t used = 0;

    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        records[i] = start + used;
        if (left - used < 8 || left - used < number_at(records[i] + 4, 4))
            return 0;
        assert_int_equal(number_at(records[i], 4), ids[i]);
        used += number_at(records[i] + 4, 4);
    }
    const char *shadow = records[1], *lines = records[3], *load = records[4];
    unsigned number = check_function(load + 56, number_at(load + 32, 8));
    assert_int_equal(number_at(lines + 16, 8), number_at(load + 32, 8));
    assert_int_equal(number_at(lines + 40, 4), number + 1);
    assert_int_equal((uint8_t)start[used - 1], (uint8_t)number);
    assert_int_equal(number_at(shadow + 48, 8), number_at(load + 48, 8));
    assert_true(!(*functions)++ || number_at(load + 48, 8) > latest_index);
    latest_index = number_at(load + 48, 8);
    return used;
}

static size_t read_oprofile_record(const char *record, size_t left, size_t *functions)
{
    if (left < 8 || left < number_at(record + 4, 4))
        return 0;
    assert_in_range(number_at(record, 4), 0, 3);
    if (number_at(record, 4) == 0) {
        check_function(record + 40, number_at(record + 16, 8));
        ++*functions;
    }
    return number_at(record + 4, 4);
}

static const struct format {
    const char *word;
    const char *path;
    size_t header_size;
    size_t (*read)(const char *record, size_t left, size_t *functions);
} perf_map = {"perf-map", "perf-%d.map", 0, read_line},
  pprof = {"pprof", "pprof-%d.txt", 0, read_line},
  jitdump = {"jitdump", "jit-%d.dump", 40, read_jitdump_function},
  oprofile = {"oprofile", ".oprofile/jitdump/%d.dump", 48, read_oprofile_record};

static struct contents read_back(const struct format *format, pid_t pid)
{
    struct contents found = {.whole_size = format->header_size};
    char *bytes = read_scratch_file(format->path, pid, &found.size);

    assert_true(found.size >= format->header_size);
    for (size_t used = 1; used; found.whole_size += used)
        used =
            format->read(bytes + found.whole_size, found.size - found.whole_size, &found.functions);
    free(bytes);
    return found;
}

static size_t count_whole(const struct format *format, pid_t pid)
{
    struct contents found = read_back(format, pid);

    assert_int_equal(found.whole_size, found.size);
    return found.functions;
}

static void start(const struct format *format)
{
    use_scratch_folder();
    assert_ok(jitsym_configure(format->word));
}

static int wait_for(pid_t child)
{
    int status;

    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

/* Tests ---------------------------------------------------------------------------------------- */

static void *add_share(void *thread)
{
    for (unsigned i = 0; i < EACH; i++)
        add((unsigned)(uintptr_t)thread * EACH + i);
    return NULL;
}

static void records_stay_whole_under_threads(const void *format)
{
    pthread_t threads[THREADS];

    start(format);
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, add_share, (void *)i), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(count_whole(format, getpid()), SLOTS);
}

static void add_until_killed(atomic_uint *finished)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (; *finished < 10 * SLOTS; ++*finished)
        add(*finished);
    for (;;)
        pause();
}

/* Linux may cut the write that is under way, but only at the end of a page. */
static void a_kill_loses_no_finished_call(const void *format)
{
    atomic_uint *finished =
        mmap(NULL, sizeof *finished, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    start(format);
    for (unsigned round = 1; round <= 5; round++) {
        *finished = 0;
        pid_t child = fork();
        if (child == 0)
            add_until_killed(finished);
        while (*finished < 100 * round && waitpid(child, NULL, WNOHANG) == 0)
            usleep(100);
        kill(child, SIGKILL);
        wait_for(child);
        struct contents found = read_back(format, child);
        assert_in_range(found.functions, *finished, *finished + 1);
        assert_true(found.whole_size == found.size || found.size % PAGE == 0);
    }
}

static void a_child_writes_its_own_file(const void *format)
{
    start(format);
    add(0);
    add(1);
    size_t parents_size = read_back(format, getpid()).size;
    pid_t child = fork();
    if (child == 0) {
        assert_ok(jitsym_remove(code[0]));
        add(2);
        add(3);
        exit(EXIT_SUCCESS);
    }
    assert_int_equal(wait_for(child), 0);
    assert_int_equal(count_whole(format, child), 3);
    assert_int_equal(read_back(format, getpid()).size, parents_size);
    add(4);
    assert_int_equal(count_whole(format, getpid()), 3);
}

static void an_idle_child_writes_only_at_exit(const void *argument)
{
    const struct format *format = argument;

    start(format);
    add(0);
    pid_t child = fork();
    if (child == 0)
        _exit(EXIT_SUCCESS);
    assert_int_equal(wait_for(child), 0);
    assert_int_not_equal(access(scratch_path(format->path, child), F_OK), 0);
    child = fork();
    if (child == 0)
        exit(EXIT_SUCCESS);
    assert_int_equal(wait_for(child), 0);
    assert_int_equal(count_whole(format, child), 1);
}

static void turning_on_again_keeps_the_past(const void *argument)
{
    const struct format *format = argument;

    start(format);
    add(0);
    add(1);
    assert_ok(jitsym_remove(code[0]));
    assert_ok(jitsym_configure("gdb"));
    assert_ok(jitsym_configure(format->word));
    add(2);
    assert_int_equal(count_whole(format, getpid()), 4);
}

static void assert_says_once(const char *text, const char *cause)
{
    assert_non_null(strstr(text, cause));
    assert_string_equal(strchr(text, '\n'), "\n");
}

/* The limit falls in the middle of a record, and SIGXFSZ would be fatal. */
static void a_record_that_does_not_fit_is_taken_back(const void *format)
{
    struct rlimit limit;

    start(format);
    getrlimit(RLIMIT_FSIZE, &limit);
    capture_stderr();
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){3001, limit.rlim_max});
    usleep(20000); /* the library asks for the limit once in a clock tick */
    for (unsigned i = 0; i < EACH; i++)
        add(i);
    setrlimit(RLIMIT_FSIZE, &limit);
    size_t written = count_whole(format, getpid());
    add(EACH);
    assert_says_once(captured_stderr(), "File too large");
    assert_in_range(written, 1, EACH - 1);
    assert_int_equal(count_whole(format, getpid()), written);
    assert_int_equal(count_functions(), EACH + 1);
}

/* As a daemon does. Every number that jitsym may have had becomes one for `path`. */
static void take_every_descriptor(const char *path, int flags)
{
    for (int fd = FIRST_TAKEN; fd < END_OF_TAKEN; fd++)
        close(fd);
    assert_int_equal(open(path, flags, 0600), FIRST_TAKEN);
    for (int fd = FIRST_TAKEN + 1; fd < END_OF_TAKEN; fd++)
        assert_int_equal(dup(FIRST_TAKEN), fd);
}

static void take_and_lock_every_descriptor(void)
{
    take_every_descriptor(scratch_path("own-%d", 0), O_RDWR | O_CREAT);
    assert_int_equal(flock(FIRST_TAKEN, LOCK_SH), 0);
}

static void assert_all_are_open(void)
{
    for (int fd = FIRST_TAKEN; fd < END_OF_TAKEN; fd++)
        assert_int_equal(fcntl(fd, F_GETFD), 0);
}

static void assert_own_file_is_untouched(void)
{
    int other = open(scratch_path("own-%d", 0), O_RDONLY);

    assert_all_are_open();
    assert_int_equal(lseek(other, 0, SEEK_END), 0);
    assert_int_equal(flock(other, LOCK_EX | LOCK_NB), -1);
    assert_int_equal(flock(other, LOCK_SH | LOCK_NB), 0);
    close(other);
}

static void closing_descriptors_loses_nothing(const void *format)
{
    start(format);
    add(0);
    take_and_lock_every_descriptor();
    add(1);
    assert_ok(jitsym_remove(code[0]));
    add(2);
    assert_own_file_is_untouched();
    assert_int_equal(count_whole(format, getpid()), 3);
}

static void a_fork_or_the_end_leaves_a_reused_descriptor_alone(const void *argument)
{
    const struct format *format = argument;

    start(format);
    add(0);
    take_and_lock_every_descriptor();
    pid_t child = fork();
    if (child == 0) {
        add(1);
        assert_own_file_is_untouched();
        exit(EXIT_SUCCESS);
    }
    assert_int_equal(wait_for(child), 0);
    assert_int_equal(count_whole(format, child), 2);
    assert_ok(jitsym_configure("gdb"));
    assert_own_file_is_untouched();
    assert_ok(jitsym_configure(format->word));
    assert_int_equal(count_whole(format, getpid()), 2);
}

static void the_hosts_descriptor_for_our_file_is_left_alone(const void *argument)
{
    const struct format *format = argument;

    start(format);
    add(0);
    take_every_descriptor(scratch_path(format->path, getpid()), O_RDWR);
    add(1);
    assert_ok(jitsym_configure("gdb"));
    assert_all_are_open();
    assert_int_equal(lseek(FIRST_TAKEN, 0, SEEK_CUR), 0);
    assert_int_equal(count_whole(format, getpid()), 2);
}

/* The host's file may well get the removed one's inode. */
static void a_file_that_is_closed_and_removed_is_reported(const void *argument)
{
    const struct format *format = argument;

    start(format);
    assert_int_equal(unlink(scratch_path(format->path, getpid())), 0);
    take_and_lock_every_descriptor();
    capture_stderr();
    add(0);
    add(1);
    assert_says_once(captured_stderr(), "No such file");
    assert_own_file_is_untouched();
}

static void turning_on_again_does_not_go_by_the_clock(const void *argument)
{
    const struct format *format = argument;
    const struct timespec long_ago[2] = {{.tv_sec = 1}, {.tv_sec = 1}};

    start(format);
    add(0);
    assert_ok(jitsym_configure("gdb"));
    assert_int_equal(utimensat(AT_FDCWD, scratch_path(format->path, getpid()), long_ago, 0), 0);
    assert_ok(jitsym_configure(format->word));
    assert_int_equal(count_whole(format, getpid()), 2);
}

static void another_writer_shares_the_perf_map(void)
{
    use_scratch_folder();
    FILE *other = fopen(scratch_path(perf_map.path, getpid()), "a");
    for (unsigned i = 0; i < 6; i += 2) {
        fprintf(other, "%lx %x function_%u\n", (unsigned long)code[i], SIZE, i);
        fflush(other);
        assert_ok(jitsym_configure("perf-map"));
        add(i + 1);
    }
    fclose(other);
    assert_int_equal(count_whole(&perf_map, getpid()), 6);
}

static void a_closed_stderr_pipe_is_not_fatal(void)
{
    int ends[2];
    int real_stderr = dup(STDERR_FILENO);

    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    signal(SIGPIPE, SIG_DFL);
    dup2(ends[1], STDERR_FILENO);
    setenv("JITSYM_DIR", "/dev/null", 1);
    jitsym_status status = jitsym_configure("perf-map");
    dup2(real_stderr, STDERR_FILENO);
    assert_int_equal(status, JITSYM_ERROR_OUTPUT_FAILED);
}

static void unreadable_code_becomes_zeros(void)
{
    uint8_t *pages =
        mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t size;

    memset(pages, 7, 2 * PAGE);
    start(&jitdump);
    munmap(pages + PAGE, PAGE);
    assert_ok(jitsym_add("half", pages + PAGE - 2, 4));
    char *bytes = read_scratch_file(jitdump.path, getpid(), &size);
    assert_int_equal(size, jitdump.header_size + 56 + sizeof "half" + 4);
    assert_memory_equal(bytes + size - 9, "half\0\7\7\0\0", 9);
    free(bytes);
}

static void code_larger_than_a_pipe_is_read_whole(void)
{
    size_t size;

    use_scratch_folder();
    assert_ok(jitsym_configure("dump"));
    for (unsigned i = 0; i < SLOTS; i++)
        memset(code[i], (int)i, SIZE);
    assert_ok(jitsym_add("large", code, sizeof code));
    char *bytes = read_scratch_file("jitsym-%d-000001.o", getpid(), &size);
    assert_memory_equal(bytes + size - sizeof code, code, sizeof code);
    free(bytes);
}

static void another_copys_jitdump_is_left_alone(void)
{
    use_scratch_folder();
    int other = open(scratch_path(jitdump.path, getpid()), O_WRONLY | O_CREAT, 0600);
    assert_int_equal(flock(other, LOCK_EX), 0);
    assert_ok(jitsym_configure("jitdump"));
    add(0);
    assert_int_equal(access(scratch_path("jit-%d-2", getpid()), F_OK), 0);
    assert_int_equal(lseek(other, 0, SEEK_END), 0);
}

/* The address in the file's last LOAD but one. */
static uint64_t latest_shadow(void)
{
    size_t size;
    char *bytes = read_scratch_file(jitdump.path, getpid(), &size);
    uint64_t shadow = 0, address = 0;

    for (size_t at = jitdump.header_size; at < size; at += number_at(bytes + at + 4, 4)) {
        if (number_at(bytes + at, 4) == 0) {
            shadow = address;
            address = number_at(bytes + at + 32, 8);
        }
    }
    free(bytes);
    return shadow;
}

static void a_shadow_is_reused_only_after_its_function_goes(void)
{
    start(&jitdump);
    add(0);
    uint64_t first = latest_shadow();
    add(1);
    assert_int_not_equal(latest_shadow(), first);
    assert_ok(jitsym_remove(code[0]));
    add(2);
    assert_int_equal(latest_shadow(), first);
}

#define FOR_EACH_FORMAT(test)                                                                   \
    ISOLATED_WITH(test, &perf_map), ISOLATED_WITH(test, &pprof), ISOLATED_WITH(test, &jitdump), \
        ISOLATED_WITH(test, &oprofile)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_EACH_FORMAT(records_stay_whole_under_threads),
        FOR_EACH_FORMAT(a_kill_loses_no_finished_call),
        FOR_EACH_FORMAT(a_child_writes_its_own_file),
        FOR_EACH_FORMAT(an_idle_child_writes_only_at_exit),
        FOR_EACH_FORMAT(turning_on_again_keeps_the_past),
        FOR_EACH_FORMAT(a_record_that_does_not_fit_is_taken_back),
        FOR_EACH_FORMAT(closing_descriptors_loses_nothing),
        FOR_EACH_FORMAT(a_fork_or_the_end_leaves_a_reused_descriptor_alone),
        FOR_EACH_FORMAT(the_hosts_descriptor_for_our_file_is_left_alone),
        FOR_EACH_FORMAT(a_file_that_is_closed_and_removed_is_reported),
        FOR_EACH_FORMAT(turning_on_again_does_not_go_by_the_clock),
        ISOLATED(another_writer_shares_the_perf_map),
        ISOLATED(a_closed_stderr_pipe_is_not_fatal),
        ISOLATED(unreadable_code_becomes_zeros),
        ISOLATED(code_larger_than_a_pipe_is_read_whole),
        ISOLATED(another_copys_jitdump_is_left_alone),
        ISOLATED(a_shadow_is_reused_only_after_its_function_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
