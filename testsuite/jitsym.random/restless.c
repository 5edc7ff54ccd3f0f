/* restless WORLD: a JIT that compiles, frees, refills, moves and patches its code while it runs it.
 *
 * WORLD is a file that the driver has filled with source and settings, and that both keep mapped.
 * Each generated statement writes itself into its thread's trace there. So the driver knows every
 * stack, and all that ran since the last stop, without asking GDB. */
#include "testsuite/jitsym.random/restless.h"

#include "testsuite/lib/jit_list.h"

#include <fcntl.h>
#include <jitsym.h>
#include <jitsym/patch.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

struct world *world;
_Thread_local struct thread *self;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *arena, pristine[MAX_FUNCTIONS][MAX_SIZE];
static bool taken[ARENA_SIZE / GRAIN];
static size_t top;

static _Thread_local unsigned random_state, depth;
static _Thread_local struct function *picked[MAX_DEPTH];

unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&random_state) % limit;
}

static void require(bool condition, const char *what, const void *where)
{
    if (condition)
        return;
    snprintf(world->damage, sizeof world->damage, "%s at %p", what, where);
    abort();
}

/* Memory --------------------------------------------------------------------------------------- */

static uint8_t *code_of(const struct function *f)
{
    return (uint8_t *)(uintptr_t)f->address;
}

static void check_code(const struct function *f)
{
    const uint8_t *code = code_of(f), *expected = pristine[f - world->function];

    for (uint32_t i = 0; i < f->size; i++) {
        uint8_t byte = code[i];
        if (byte != expected[i])
            require(byte == TRAP && world->debugged,
                    i + 2 < f->size && expected[i + 1] == TRAP && expected[i + 2] == TRAP
                        ? "an operand like padding follows changed code"
                        : "changed code",
                    code + i);
    }
}

static size_t grains(size_t size)
{
    return (size + GRAIN - 1) / GRAIN;
}

static void mark(const uint8_t *code, size_t size, bool value)
{
    size_t first = (size_t)(code - arena) / GRAIN;

    memset(taken + first, value, grains(size));
    if (top < first + grains(size))
        top = first + grains(size);
}

/* The first hole that fits, or else fresh memory. */
static uint8_t *find_room(size_t size, bool refill)
{
    size_t start = refill ? 0 : top;

    for (size_t i = start; i < start + grains(size); i++)
        if (taken[i])
            start = i + 1;
    require(start * GRAIN + 2 * (size_t)MAX_RUN * MAX_SIZE < ARENA_SIZE, "full arena", arena);
    return arena + start * GRAIN;
}

static void check_unused(const uint8_t *start, size_t size)
{
    for (const uint8_t *p = start; p < start + size; p++)
        if (!taken[(p - arena) / GRAIN] && *p != POISON)
            require(false, "a write to freed memory", p);
}

static void note_hole(const struct function *f, bool slides)
{
    if (world->hole_count < MAX_HOLES && list_group_size(code_of(f)) > 1) {
        world->holes[world->hole_count].address = f->address;
        world->holes[world->hole_count].size = f->size;
        world->holes[world->hole_count].function = (uint32_t)(f - world->function);
        world->holes[world->hole_count].slid = slides;
        world->hole_count++;
    }
}

static void note_shadow(struct function *f)
{
    f->is_shadowed = world->hole_count && (list_claim_count(code_of(f)) > 1 ||
                                           list_claim_count(code_of(f) + f->size - 1) > 1);
}

/* Changes, all made under the lock ------------------------------------------------------------- */

static void compile(struct function *f, bool refill)
{
    uint8_t *bytes = pristine[f - world->function];
    jitsym_builder *b = generate(f, bytes);
    uint8_t *code = find_room(f->size, refill);
    check_unused(code, f->size);
    mark(code, f->size, true);
    memcpy(code, bytes, f->size);
    f->address = (uintptr_t)code;
    require(jitsym_commit(b, code, f->size) == JITSYM_OK, "a failed commit", code);
    note_shadow(f);
    f->version++;
}

static void discard(struct function *f)
{
    uint8_t *code = code_of(f);

    check_code(f);
    note_hole(f, false);
    f->version++;
    require(jitsym_remove(code) == JITSYM_OK, "a failed removal", code);
    f->address = 0;
    memset(code, POISON, f->size);
    mark(code, f->size, false);
}

static bool is_idle(const struct function *f)
{
    return !f->pins && f >= world->function + PERMANENT;
}

/* The idle function that starts where `f` leaves off, or NULL. */
static struct function *next_to(const struct function *f)
{
    for (struct function *g = world->function; g < world->function + world->functions; g++)
        if (g->address == f->address + grains(f->size) * GRAIN && is_idle(g))
            return g;
    return NULL;
}

/* Sometimes with its neighbours, as a range. The new place may overlap the old. */
static void move(struct function *f)
{
    struct function *run[MAX_RUN] = {f};
    bool as_range = below(3) == 0;
    size_t count = 1;

    while (as_range && count < MAX_RUN && (run[count] = next_to(run[count - 1])))
        count++;
    uint8_t *from = code_of(f);
    size_t size = run[count - 1]->address + run[count - 1]->size - f->address;
    mark(from, size, false);
    uint8_t *to = find_room(size, below(2));
    mark(from, size, true);
    if (to == from)
        return;
    bool slides = to < from + size && from < to + size;
    check_unused(to, size);
    for (size_t i = 0; i < count; i++) {
        check_code(run[i]);
        note_hole(run[i], slides);
        run[i]->version++;
    }
    world->sliding = slides;
    memmove(to, from, size);
    require((as_range ? jitsym_move_range(from, size, to) : jitsym_move(from, to)) == JITSYM_OK,
            "a failed move", from);
    world->sliding = false;
    for (uint8_t *p = from; p < from + size; p++)
        if (p < to || p >= to + size)
            *p = POISON;
    mark(from, size, false);
    mark(to, size, true);
    for (size_t i = 0; i < count; i++) {
        run[i]->address += (uintptr_t)to - (uintptr_t)from;
        note_shadow(run[i]);
        run[i]->version++;
    }
}

/* Changes the register of the padding that starts a statement, where breakpoints go. Another thread
 * could pass one meanwhile, so none may be running the function. */
static void patch(struct function *f)
{
    if (!is_idle(f) &&
        (self != world->thread || (world->threads > 1 && world->background_runs_code)))
        return;
    check_code(f);
    for (uint32_t i = 1; i < f->count; i++) {
        uint8_t *place = code_of(f) + f->statements[i].start;
        uint8_t *byte = &pristine[f - world->function][f->statements[i].start];
        if (*byte != MOV_ECX && *byte != MOV_EDX)
            continue;
        world->patching = true;
        if (jitsym_begin_patch(place, 1) == JITSYM_OK)
            *place = *byte ^= MOV_ECX ^ MOV_EDX;
        jitsym_end_patch();
        world->patching = false;
    }
}

static void change(struct function *f)
{
    unsigned choice = below(3);

    if (!f->address) {
        compile(f, choice != 0);
    } else if (below(4) == 0) {
        patch(f);
    } else if (!is_idle(f)) {
        return;
    } else if (choice == 0) {
        move(f);
    } else {
        discard(f);
        if (choice == 1)
            compile(f, true);
    }
}

/* Enough at once for symfiles to merge, and for the script to defer some. */
static void compile_many(void)
{
    unsigned left = 17 + below(16);

    for (unsigned i = HOT; i < world->functions && left; i++) {
        if (!world->function[i].address) {
            compile(&world->function[i], false);
            left--;
        }
    }
}

static void change_something(void)
{
    pthread_mutex_lock(&lock);
    world->changing = true;
    if (below(40) == 0)
        compile_many();
    change(&world->function[below(below(2) ? HOT : world->population)]);
    world->changing = false;
    pthread_mutex_unlock(&lock);
}

/* The runtime ---------------------------------------------------------------------------------- */

/* The driver keeps a breakpoint here, so that every `continue` ends. */
static void out_of_fuel(void)
{
}

static void use_fuel(void)
{
    while (self->used >= self->allowed && !world->quit) {
        if (self == world->thread && world->stop_when_dry)
            out_of_fuel();
        else
            usleep(500);
    }
    self->used++;
    require(self->length < MAX_TRACE - 1000, "a full trace", self);
}

void hook(void)
{
    use_fuel();
    if (!world->quit && below(3) == 0)
        change_something();
}

static long leaf(long n)
{
    return n;
}

/* Chooses a callee, compiles it if need be, and pins it until `check`. */
generated *pick(void)
{
    if (depth >= MAX_DEPTH) {
        depth++;
        return leaf;
    }
    struct function *f = &world->function[below(HOT)];
    pthread_mutex_lock(&lock);
    world->changing = true;
    if (!f->address)
        compile(f, true);
    check_code(f);
    f->pins++;
    world->changing = false;
    pthread_mutex_unlock(&lock);
    picked[depth++] = f;
    return (generated *)(uintptr_t)f->address;
}

void check(long result, long n)
{
    if (--depth >= MAX_DEPTH)
        return;
    struct function *f = picked[depth];
    for (uint32_t i = 0; i < f->count; i++)
        n += f->statements[i].addend;
    require(result == n, "a wrong result", code_of(f));
    pthread_mutex_lock(&lock);
    check_code(f);
    f->pins--;
    pthread_mutex_unlock(&lock);
}

static void run_something(void)
{
    long n = below(4);
    generated *code = pick();
    long result = code(n);

    check(result, n);
}

static void become(unsigned thread)
{
    self = &world->thread[thread];
    random_state = world->seed * 2 + thread;
    self->id = (uint32_t)gettid();
}

static void *background(void *unused)
{
    become(1);
    while (!world->ready)
        usleep(500);
    while (!world->quit) {
        use_fuel();
        if (world->background_runs_code && below(6) == 0)
            run_something();
        else
            change_something();
    }
    return unused;
}

/* The hot functions lie scattered among the others, and every fourth is left for later. */
static void populate(void)
{
    unsigned spacing = world->population / HOT;

    for (unsigned i = 0, hot = 0, cold = HOT; i < world->population; i++) {
        unsigned index = i % spacing == 0 && hot < HOT ? hot++ * 5 % HOT : cold++;
        if (index >= HOT || index % 4 != 3)
            compile(&world->function[index], false);
    }
}

static void ignore(int signal_number)
{
    (void)signal_number;
}

int main(int argc, char **argv)
{
    int file = argc == 2 ? open(argv[1], O_RDWR) : -1;
    pthread_t other = 0;

    world = mmap(NULL, sizeof *world, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                 -1, 0);
    if (world == MAP_FAILED || arena == MAP_FAILED) {
        perror("usage: restless WORLD");
        return 2;
    }
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGINT, ignore); /* a late Ctrl-C can arrive after `detach` */
    memset(arena, POISON, ARENA_SIZE);
    world->arena = (uintptr_t)arena;

    create_types();
    become(0);
    if (world->threads > 1)
        require(pthread_create(&other, NULL, background, NULL) == 0, "no thread", NULL);
    while (world->threads > 1 && !*(volatile uint32_t *)&world->thread[1].id)
        usleep(500);
    populate();
    world->ready = true;
    while (!world->quit)
        run_something();
    if (world->threads > 1)
        pthread_join(other, NULL);

    world->debugged = false; /* the driver has deleted its breakpoints */
    for (unsigned i = 0; i < world->functions; i++)
        if (world->function[i].address)
            check_code(&world->function[i]);
    check_unused(arena, top * GRAIN);
    world->finished = true;
    return 0;
}
