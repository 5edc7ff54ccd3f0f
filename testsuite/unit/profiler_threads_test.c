/* Two threads that write profiles at once. */
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/scratch_folder.h"

#include <dlfcn.h>
#include <jitsym/profile.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool has_overtaken;

static void *write_a_later_profile(void *unused)
{
    assert_ok(jitsym_add("latecomer", at(100), 10));
    jitsym_count_arc(at(1), at(100));
    assert_ok(jitsym_write_profiles());
    return unused;
}

/* The library calls this between taking a profile and writing it. */
int __wrap_dladdr(const void *address, Dl_info *info)
{
    pthread_t thread;

    (void)address;
    (void)info;
    if (!has_overtaken) {
        has_overtaken = true;
        assert_int_equal(pthread_create(&thread, NULL, write_a_later_profile, NULL), 0);
        assert_int_equal(pthread_join(thread, NULL), 0);
    }
    return 0;
}

static void assert_names_the_latecomer(const char *format)
{
    size_t size;
    char *bytes = read_scratch_file(format, getpid(), &size);

    assert_non_null(memmem(bytes, size, "latecomer", strlen("latecomer")));
    free(bytes);
}

static void the_later_profile_stays(void)
{
    use_scratch_folder();
    assert_ok(jitsym_configure("gprof,pprof"));
    assert_ok(jitsym_start_arcs(0));
    assert_ok(jitsym_add("first", at(0), 10));
    jitsym_count_arc((const void *)the_later_profile_stays, at(0));
    assert_ok(jitsym_write_profiles());
    assert_true(has_overtaken);
    assert_names_the_latecomer("gmon-%d.syms");
    assert_names_the_latecomer("pprof-%d.pb");
}

int main(void)
{
    const struct CMUnitTest tests[] = {ISOLATED(the_later_profile_stays)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
