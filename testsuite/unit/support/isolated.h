/* cmocka tests that each get a process of their own. The library's state is global and it reads
 * JITSYM only once, and a failure inside a callback would leave its lock held. */
#ifndef UNIT_ISOLATED_H
#define UNIT_ISOLATED_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

struct isolated_test {
    void (*plain)(void);
    void (*with_argument)(const void *argument);
    const void *argument;
};

void run_isolated(void **state);

/* For any other user, the test is reported as skipped. */
void run_isolated_as_root(void **state);

/* clang-format off */
#define ISOLATED(test) \
    {#test, run_isolated, NULL, NULL, &(struct isolated_test){test, NULL, NULL}}
#define ISOLATED_AS_ROOT(test) \
    {#test, run_isolated_as_root, NULL, NULL, &(struct isolated_test){test, NULL, NULL}}
#define ISOLATED_WITH(test, argument) \
    {#test "(" #argument ")", run_isolated, NULL, NULL, \
     &(struct isolated_test){NULL, test, argument}}
#define FOR_BOTH_FORMATS(test) ISOLATED_WITH(test, "gdb"), ISOLATED_WITH(test, "gdb-reader")
/* clang-format on */

/* Sends stderr to a file until captured_stderr, which returns the text in static storage. */
void capture_stderr(void);
const char *captured_stderr(void);

#endif
