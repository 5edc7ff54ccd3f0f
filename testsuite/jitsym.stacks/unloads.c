/* Unloads a plugin that holds the static library, while another thread is taking a sample. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local volatile bool is_to_linger;
static atomic_bool is_in_handler;

/* Takes the place of the loader's, which the signal handler calls. */
int find_no_object(void *address, void *result) __asm__("_dl_find_object");

int find_no_object(void *address, void *result)
{
    (void)address, (void)result;
    if (is_to_linger) {
        is_to_linger = false;
        is_in_handler = true;
        usleep(200000);
    }
    return -1;
}

static void *take_a_sample(void *unused)
{
    siginfo_t info = {.si_signo = SIGPROF, .si_code = SI_KERNEL};

    is_to_linger = true;
    syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGPROF, &info);
    is_in_handler = true; /* for a libc that has no such function */
    return unused;
}

int main(int argc, char **argv)
{
    void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    pthread_t thread;

    if (!plugin || ((int (*)(void))dlsym(plugin, "start_profile"))() ||
        pthread_create(&thread, NULL, take_a_sample, NULL))
        return 1;
    while (!is_in_handler)
        usleep(1000);
    dlclose(plugin);
    pthread_join(thread, NULL);
    puts(dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) ? "still loaded" : "unloaded");
    return 0;
}
