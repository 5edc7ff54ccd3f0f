/* With no debugger, the library works under a seccomp filter that kills for any unusual call. */
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/require.h"
#include "testsuite/unit/support/scratch_folder.h"

#include <jitsym/variables.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 32, SLOTS = 1000, MOST_CALLS = 64 };

/* Those of malloc, a mutex and the clock, and the two with which a sanitizer ends a process. */
#define MEMORY_CALLS                                                                     \
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_getrandom, \
        SYS_futex, SYS_clock_gettime, SYS_sigaltstack, SYS_exit_group
#define FILE_CALLS                                                                          \
    SYS_openat, SYS_close, SYS_read, SYS_write, SYS_writev, SYS_pread64, SYS_lseek,         \
        SYS_newfstatat, SYS_fstat, SYS_fcntl, SYS_flock, SYS_pipe2, SYS_getpid, SYS_gettid, \
        SYS_geteuid, SYS_prlimit64, SYS_rt_sigprocmask, SYS_rt_sigpending, SYS_renameat

static uint8_t code[2 * SLOTS][SIZE];
static bool closes_descriptors;

static void allow_only(const int *calls, size_t count)
{
    struct sock_filter filter[MOST_CALLS] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};

    for (size_t i = 0; i < count; i++)
        filter[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)calls[i],
                                                     (uint8_t)(count - i), 0);
    filter[1 + count] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    filter[2 + count] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {(unsigned short)(3 + count), filter};
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
                !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program),
            "the kernel takes no filter");
}

static bool add(jitsym_type *type, const void *place)
{
    jitsym_builder *b = jitsym_begin("function");

    jitsym_line(b, 0, "/source.js", 1, 0);
    jitsym_on_stack(b, 0, jitsym_local(b, JITSYM_FUNCTION_SCOPE, "n", type), -16);
    return jitsym_commit(b, place, SIZE) == JITSYM_OK;
}

/* The code is all traps, which under a debugger would have it looked at. */
static bool compile_move_overwrite_and_free(void)
{
    jitsym_type *type = jitsym_signed_type(jitsym_types_create(), "int", 4);
    bool worked = true;

    memset(code, 0xcc, sizeof code);
    for (size_t i = 0; i < SLOTS; i++)
        worked &= add(type, code[i]);
    /* As a daemon does, so that an output has to open its file again. */
    for (int fd = STDERR_FILENO + 1; closes_descriptors && fd < 1024; fd++)
        close(fd);
    for (size_t i = 0; i < SLOTS; i += 4) {
        worked &= jitsym_move(code[i], code[SLOTS + i]) == JITSYM_OK;
        worked &= add(type, code[i + 1]);
        worked &= jitsym_remove(code[i + 2]) == JITSYM_OK;
    }
    return worked;
}

static void check_confined(const char *outputs, const int *calls, size_t count)
{
    int status;

    pid_t child = fork();
    if (!child) {
        bool worked = jitsym_configure(outputs) == JITSYM_OK;
        allow_only(calls, count);
        _exit(!(worked && compile_move_overwrite_and_free()));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void outputs_in_memory_need_only_memory(void)
{
    static const int calls[] = {MEMORY_CALLS};

    check_confined("gdb,gdb-reader,symbol-table", calls, COUNT_OF(calls));
    check_confined("lldb", calls, COUNT_OF(calls));
}

static void outputs_that_copy_code_need_only_files(void)
{
    static const int calls[] = {MEMORY_CALLS, FILE_CALLS};

    use_scratch_folder();
    check_confined("jitdump,dump", calls, COUNT_OF(calls));
    closes_descriptors = true;
    check_confined("jitdump,perf-map", calls, COUNT_OF(calls));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED(outputs_in_memory_need_only_memory),
        ISOLATED(outputs_that_copy_code_need_only_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
