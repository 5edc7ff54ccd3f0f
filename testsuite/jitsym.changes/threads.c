/* One thread calls each new function while another goes on adding and removing its neighbours. */
#include "testsuite/lib/jit.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

enum { ROUNDS = 60, FILLERS_PER_ROUND = 4 };

static jit_function *workers[ROUNDS];
static sem_t compiled;
static sem_t taken;

static long leaf(long x)
{
    return x;
}

static void *run_workers(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        while (sem_wait(&compiled) != 0)
            continue;
        sem_post(&taken);
        workers[round](round);
    }
    return unused;
}

/* Each kind of change to the symfile of a worker: a merge, an erasure and a refilled hole. */
static void disturb_neighbours(jit_function *neighbour)
{
    require_ok(jitsym_remove(neighbour));
    jit_fillers(FILLERS_PER_ROUND);
    jit_filler(neighbour);
}

int main(void)
{
    pthread_t thread;
    char name[32];

    sem_init(&compiled, 0, 0);
    sem_init(&taken, 0, 0);
    jit_fillers(WARM_UP_FILLERS);
    require(pthread_create(&thread, NULL, run_workers, NULL) == 0, "pthread_create");
    for (int round = 0; round < ROUNDS; round++) {
        jit_function *neighbour = jit_filler(NULL);
        snprintf(name, sizeof name, "worker_%d", round);
        workers[round] = jit_sample(name, INNER_LINE, leaf, NULL);
        jit_fillers(round % 4 ? 0 : WARM_UP_FILLERS / 2);
        sem_post(&compiled);
        disturb_neighbours(neighbour);
        while (sem_wait(&taken) != 0)
            continue;
    }
    pthread_join(thread, NULL);
    puts("done");
    return 0;
}
