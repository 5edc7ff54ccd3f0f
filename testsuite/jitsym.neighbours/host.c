/* A program with several JITs in it. Usage: host ACTION NAME[=[+]LIBRARY]...
 *
 * NAME is jitsym, foreign or llvm. With a library, the guest comes from dlopen, and a plus sign
 * asks for RTLD_GLOBAL. The first guest's function is called jit_1, and so on. Each action ends by
 * calling `leaf` through all of them. Before that:
 *
 *     chain        nothing
 *     race=N       each guest churns N times, on a thread of its own
 *     interleave   the first registers in the middle of each change that the second makes
 *     reload=N     the last is used and unloaded N times
 *     late         nothing, but an exit handler unloads the last, and the first goes on */
#include "testsuite/jitsym.neighbours/guest.h"
#include "testsuite/lib/jit_list.h"

#include <dirent.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_GUESTS = 4, ARENA_SIZE = 1 << 20, LONGEST_LIST = 10000 };

extern const struct guest jitsym_guest __attribute__((weak));
extern const struct guest foreign_guest __attribute__((weak));
extern const struct guest llvm_guest __attribute__((weak));

static const struct guest *guests[MAX_GUESTS];
static jit_function *functions[MAX_GUESTS];
static int guest_count;
static long rounds;
static uint8_t *arena;
static void *latest_library;
static volatile long result;

/* Whole pages, as each JIT has its own. */
__attribute__((visibility("default"))) uint8_t *host_allocate(size_t size)
{
    static atomic_size_t used;
    size_t start = atomic_fetch_add(&used, 2 * JIT_PAGE);

    insist(size <= JIT_PAGE && start < ARENA_SIZE, "room in the arena");
    return arena + start;
}

/* The tests stop in these two. They are exported, for a stripped host. */

__attribute__((visibility("default"), noinline)) long leaf(long x)
{
    return result = x;
}

__attribute__((visibility("default"), noinline)) void after_removal(void)
{
    result = -1;
}

static const struct guest *find_guest(const char *word)
{
    const char *path = strchr(word, '=');
    char symbol[32];

    if (!path)
        return *word == 'j' ? &jitsym_guest : *word == 'f' ? &foreign_guest : &llvm_guest;
    snprintf(symbol, sizeof symbol, "%.*s_guest", (int)(path - word), word);
    bool is_global = *++path == '+';
    latest_library = dlopen(path + is_global, RTLD_NOW | (is_global ? RTLD_GLOBAL : RTLD_LOCAL));
    if (!latest_library)
        insist(false, dlerror());
    return dlsym(latest_library, symbol);
}

static void compile(int i)
{
    char name[16];

    snprintf(name, sizeof name, "jit_%d", i + 1);
    functions[i] = guests[i]->compile(name, i ? functions[i - 1] : leaf);
}

/* Checks the links of the list that libraries bind to, if there is one. */
static int list_length(void)
{
    struct list_entry **descriptor = dlsym(RTLD_DEFAULT, "__jit_debug_descriptor");
    const struct list_entry *previous = NULL;
    int length = 0;

    for (const struct list_entry *entry = descriptor ? descriptor[2] : NULL; entry;
         previous = entry, entry = entry->next) {
        insist(++length < LONGEST_LIST && entry->previous == previous, "the list's links");
        insist(memcmp(entry->symfile, ELFMAG, SELFMAG) == 0, "a listed symfile");
    }
    return length;
}

/* Threads -------------------------------------------------------------------------------------- */

static void *churn_many_times(void *guest)
{
    for (long i = 0; i < rounds; i++)
        ((const struct guest *)guest)->churn();
    return NULL;
}

static void race(void)
{
    pthread_t threads[MAX_GUESTS];

    for (int i = 0; i < guest_count; i++)
        insist(!pthread_create(&threads[i], NULL, churn_many_times, (void *)guests[i]), "a thread");
    for (int i = 0; i < guest_count; i++)
        pthread_join(threads[i], NULL);
}

static void add_a_function(void)
{
    guests[0]->compile("added", leaf);
}

static void interleave(void)
{
    int length = list_length();

    guests[1]->churn_slowly(add_a_function);
    insist(list_length() >= length + 2, "neither addition is lost");
}

/* Unloading ------------------------------------------------------------------------------------ */

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;

    insist(folder, "/proc");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static bool has_timer(void)
{
    FILE *timers = fopen("/proc/self/timers", "r");
    bool found = timers && fgetc(timers) != EOF;
    struct itimerval timer;

    if (timers)
        fclose(timers);
    return found || (getitimer(ITIMER_PROF, &timer) == 0 && timerisset(&timer.it_value));
}

/* Has the process run, or show, each thing that could still point into an unloaded library. */
static void check_that_nothing_is_left(jit_function *code)
{
    void *(*find_rules)(void *, void *) =
        (void *(*)(void *, void *))dlsym(dlopen("libgcc_s.so.1", RTLD_NOW), "_Unwind_Find_FDE");
    void **symbol_table = dlsym(RTLD_DEFAULT, "__jitSymbolTable");
    struct sigaction action;
    void *bases[3];
    int status;

    insist(!find_rules((void *)code, bases), "the unwinder has forgotten the code");
    insist(!symbol_table || !*symbol_table, "the symbol table is empty");
    insist(sigaction(SIGPROF, NULL, &action) == 0 && action.sa_handler == SIG_DFL,
           "SIGPROF is free");
    insist(!has_timer(), "no timer is left");
    if (fork() == 0)
        _exit(EXIT_SUCCESS);
    insist(wait(&status) > 0 && status == 0, "a fork");
}

static void *use_last_guest(void *unused)
{
    guests[guest_count - 1]->use_everything();
    compile(guest_count - 1);
    guests[guest_count - 1]->churn();
    return unused;
}

static void reload(const char *word)
{
    struct {
        size_t heap;
        int descriptors, entries;
    } first = {0}, now = {0};
    const char *path = strchr(word, '/');
    pthread_t thread;

    for (long i = 0; i < rounds; i++) {
        insist(!pthread_create(&thread, NULL, use_last_guest, NULL), "a thread");
        pthread_join(thread, NULL);
        functions[guest_count - 1](1);
        if (strstr(path, "shared"))
            guests[guest_count - 1]->remove_all();
        dlclose(latest_library);
        insist(!dlopen(path, RTLD_NOW | RTLD_NOLOAD), "the guest is unloaded");
        after_removal();
        if (!strstr(path, "shared"))
            check_that_nothing_is_left(functions[guest_count - 1]);
        now.entries = list_length();
        now.descriptors = count_descriptors();
        now.heap = mallinfo2().uordblks;
        if (i == rounds / 2)
            first = now;
        guests[guest_count - 1] = find_guest(word);
    }
    printf("grown by %zd bytes, %d descriptors, %d entries\n", (ssize_t)(now.heap - first.heap),
           now.descriptors - first.descriptors, now.entries - first.entries);
    compile(guest_count - 1);
}

static void unload_late(void)
{
    dlclose(latest_library);
    guests[0]->churn();
    list_length();
    puts("unloaded");
}

int main(int argc, char **argv)
{
    insist(argc > 2 && argc <= 2 + MAX_GUESTS, "an action and guests");
    const char *action = argv[1];
    bool reloads = strncmp(action, "reload", strlen("reload")) == 0;
    rounds = strchr(action, '=') ? strtol(strchr(action, '=') + 1, NULL, 10) : 0;
    arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                 -1, 0);
    insist(arena != MAP_FAILED, "mmap");

    if (strcmp(action, "late") == 0)
        insist(atexit(unload_late) == 0, "atexit");

    /* Enough changes come first for the script to be deferring each function. */
    for (guest_count = 0; guest_count < argc - 2; guest_count++) {
        guests[guest_count] = find_guest(argv[2 + guest_count]);
        insist(guests[guest_count], "the guest is there");
        guests[guest_count]->churn();
        if (!reloads || guest_count < argc - 3)
            compile(guest_count);
    }
    for (int i = 0; i < guest_count; i++)
        guests[i]->churn();
    if (strncmp(action, "race", strlen("race")) == 0)
        race();
    if (strcmp(action, "interleave") == 0)
        interleave();
    if (reloads)
        reload(argv[argc - 1]);
    list_length();
    functions[guest_count - 1](1);

    if (guests[0]->remove_all)
        guests[0]->remove_all();
    after_removal();
    list_length();
    puts("done");
    return 0;
}
