/* Part of exceptions.cc. In C without -fexceptions, a cleanup handler needs no personality routine.
 */
#include "testsuite/lib/jit.h"

#include <pthread.h>

static bool cleaned_up;

static void clean_up(void *unused)
{
    (void)unused;
    cleaned_up = true;
}

static void *run(void *function)
{
    pthread_cleanup_push(clean_up, NULL);
    ((jit_function *)function)(0);
    pthread_cleanup_pop(0);
    return NULL;
}

void cancel_with_cleanup_handler(jit_function *function)
{
    pthread_t thread;
    void *result;

    pthread_create(&thread, NULL, run, (void *)function);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    require(result == PTHREAD_CANCELED && cleaned_up, "the cleanup handler ran");
}
