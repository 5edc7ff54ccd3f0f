/* restless WORLD: a JIT that compiles, frees, refills, moves and patches its code while it runs it.
 *
 * WORLD is a file that the driver has filled with source and settings, and that both keep mapped.
 * Each generated statement writes itself into its thread's trace there. So the driver knows every
 * stack, and all that ran since the last stop, without asking GDB. world.py has the same layout. */
#include "testsuite/lib/jit_list.h"

#include <fcntl.h>
#include <jitsym.h>
#include <jitsym/patch.h>
#include <jitsym/variables.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    MAX_FUNCTIONS = 1024,
    MAX_STATEMENTS = 12,
    MAX_TRACE = 1 << 16,
    MAX_HOLES = 4096,
    MAX_SIZE = 1024,
    MAX_DEPTH = 3,
    MAX_RUN = 4,
    PERMANENT = 3, /* the first functions stay where they are, so that a user can call them */
    HOT = 12,      /* only the first functions ever run */
    FILES = 4,
    LINES_EACH = 16,
    INLINED_LINE = 14,
    ARENA_SIZE = 1 << 22,
    GRAIN = 16,
    TRAP = 0xcc,
    MOV_ECX = 0xb9,
    MOV_EDX = 0xba,
    POISON = 0xf4 /* hlt */
};

enum kind { ENTER, PLAIN, HOOK, INLINED, PICK, CALL, CHECK, RETURN };

struct statement {
    uint32_t kind, addend;
    uint32_t start, traced; /* offsets; from `traced` on, the statement is in the trace */
};

struct function {
    uint64_t address;
    uint32_t size;
    uint32_t version; /* odd while it is registered and at rest */
    uint32_t count, pins;
    uint32_t is_shadowed; /* a kept symfile claimed its place when it came there */
    struct statement statements[MAX_STATEMENTS];
};

struct thread {
    uint32_t length, id;
    struct {
        uint16_t function, statement;
        uint32_t n;
    } trace[MAX_TRACE];
    volatile uint32_t used, allowed; /* fuel, which the driver hands out */
};

static struct world {
    uint32_t seed, functions, population, threads, background_runs_code;
    volatile uint32_t ready, stop_when_dry, debugged, quit, changing, sliding, patching, finished;
    uint32_t hole_count;
    uint64_t arena;
    char sources[512], damage[128];
    struct {
        uint64_t address, size;
        uint32_t function, slid;
    } holes[MAX_HOLES]; /* left by functions that shared a symfile */
    struct function function[MAX_FUNCTIONS];
    struct thread thread[2];
} * world;

typedef long generated(long n);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *arena, pristine[MAX_FUNCTIONS][MAX_SIZE];
static bool taken[ARENA_SIZE / GRAIN];
static size_t top;
static jitsym_type *int64, *pair_type;

static _Thread_local struct thread *self;
static _Thread_local unsigned random_state, depth;
static _Thread_local struct function *picked[MAX_DEPTH];

static unsigned below(unsigned limit)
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
            require(byte == TRAP && world->debugged, "changed code", code + i);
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

/* The compiler --------------------------------------------------------------------------------- */

struct emitter {
    jitsym_builder *b;
    uint8_t *code;
    uint32_t size, frame;
    unsigned index;
};

static void hook(void);
static generated *pick(void);
static void check(long result, long n);

/* Appends an opcode, which has no zero byte, and an operand of `width` bytes. */
static void emit(struct emitter *e, const char *opcode, uint64_t operand, size_t width)
{
    for (; *opcode; opcode++)
        e->code[e->size++] = (uint8_t)*opcode;
    memcpy(e->code + e->size, &operand, width);
    e->size += width;
}

static void emit_call(struct emitter *e, uintptr_t target)
{
    emit(e, "\x48\xb8", target, 8); /* mov rax, target */
    emit(e, "\xff\xd0", 0, 0);      /* call rax */
}

/* No two compilations have their instructions in the same places. */
static void emit_padding(struct emitter *e)
{
    for (unsigned i = below(3); i > 0; i--) {
        if (below(2))
            emit(e, "\x90", 0, 0); /* nop */
        else
            emit(e, "\xb9", below(2) ? 0xcccccccc : below(1000), 4); /* mov ecx, anything */
    }
}

static void emit_trace(struct emitter *e, unsigned statement)
{
    uintptr_t from_fs = (uintptr_t)&self - (uintptr_t)pthread_self();

    emit(e, "\x64\x48\x8b\x04\x25", from_fs, 4);                /* mov rax, self */
    emit(e, "\x8b\x08", 0, 0);                                  /* mov ecx, [rax] */
    emit(e, "\xc7\x44\xc8\x08", e->index | statement << 16, 4); /* mov [rax + 8 * rcx + 8], ... */
    emit(e, "\x89\x5c\xc8\x0c", 0, 0);                          /* mov [rax + 8 * rcx + 12], ebx */
    emit(e, "\xff", 0, 1);                                      /* inc dword [rax] */
}

static const struct {
    const char *push, *pop;
    unsigned number;
} saved[] = {{"\x53", "\x5b", JITSYM_X86_64_RBX},
             {"\x55", "\x5d", JITSYM_X86_64_RBP},
             {"\x41\x54", "\x41\x5c", JITSYM_X86_64_R12}};

/* The frame's size varies and rbp holds rubbish, so only this function's own rules unwind it. */
static void emit_prologue(struct emitter *e)
{
    jitsym_variable n = jitsym_parameter(e->b, JITSYM_FUNCTION_SCOPE, "n", int64);

    jitsym_in_register(e->b, 0, n, JITSYM_X86_64_RDI);
    for (int i = 0; i < 3; i++) {
        emit(e, saved[i].push, 0, 0);
        jitsym_cfa(e->b, e->size, JITSYM_X86_64_RSP, 16 + 8 * i);
        jitsym_saved(e->b, e->size, saved[i].number, -16 - 8 * i);
    }
    emit(e, "\x48\x83\xec", e->frame, 1); /* sub rsp, frame */
    jitsym_cfa(e->b, e->size, JITSYM_X86_64_RSP, 32 + (int32_t)e->frame);
    emit(e, "\x48\x89\xfb", 0, 0); /* mov rbx, rdi */
    jitsym_in_register(e->b, e->size, n, JITSYM_X86_64_RBX);
    emit(e, "\xbd", 0xbad, 4);             /* mov ebp, rubbish */
    emit(e, "\x48\x89\x1c\x24", 0, 0);     /* mov [rsp], rbx: total, which is also pair.total */
    emit(e, "\x48\x89\x5c\x24\x08", 0, 0); /* mov [rsp + 8], rbx: pair.n */
    int32_t place = -32 - (int32_t)e->frame;
    jitsym_on_stack(e->b, e->size, jitsym_local(e->b, 0, "total", int64), place);
    jitsym_on_stack(e->b, e->size, jitsym_local(e->b, 0, "pair", pair_type), place);
}

static void emit_epilogue(struct emitter *e)
{
    emit(e, "\x48\x8b\x04\x24", 0, 0);    /* mov rax, [rsp] */
    emit(e, "\x48\x83\xc4", e->frame, 1); /* add rsp, frame */
    jitsym_cfa(e->b, e->size, JITSYM_X86_64_RSP, 32);
    for (int i = 2; i >= 0; i--) {
        emit(e, saved[i].pop, 0, 0);
        jitsym_cfa(e->b, e->size, JITSYM_X86_64_RSP, 8 + 8 * i);
        jitsym_restored(e->b, e->size, saved[i].number);
    }
    emit(e, "\xc3", 0, 0); /* ret */
}

static void emit_work(struct emitter *e, const struct statement *s)
{
    if (s->kind == HOOK || s->kind == INLINED) {
        emit_call(e, (uintptr_t)hook);
    } else if (s->kind == PICK) {
        emit_call(e, (uintptr_t)pick);
        emit(e, "\x49\x89\xc4", 0, 0); /* mov r12, rax */
    } else if (s->kind == CALL) {
        emit(e, "\x89\xdf\x83\xf7\x03", 0, 0);     /* mov edi, ebx; xor edi, 3 */
        emit(e, "\x41\xff\xd4\x49\x89\xc4", 0, 0); /* call r12; mov r12, rax */
    } else if (s->kind == CHECK) {
        emit(e, "\x4c\x89\xe7\x89\xde\x83\xf6\x03", 0, 0); /* rdi = r12; esi = ebx ^ 3 */
        emit_call(e, (uintptr_t)check);
    }
    /* Last, so that `total` has one value throughout a statement. */
    emit(e, "\x48\x83\x04\x24", s->addend, 1); /* add qword [rsp], addend */
}

static void describe_inlined(struct emitter *e, const char *file, uint32_t first, uint32_t line)
{
    char name[32];

    snprintf(name, sizeof name, "inlined%u", e->index);
    jitsym_scope call = jitsym_inlined_call(e->b, JITSYM_FUNCTION_SCOPE, name, file, line, 0);
    jitsym_enter_scope(e->b, e->size, call);
    jitsym_line(e->b, e->size, file, first + INLINED_LINE, 0);
    jitsym_in_register(e->b, e->size, jitsym_parameter(e->b, call, "n", int64), JITSYM_X86_64_RBX);
}

static void compile(struct function *f, bool refill)
{
    unsigned index = (unsigned)(f - world->function);
    uint32_t first = index / FILES * LINES_EACH + 1;
    char name[32], file[sizeof world->sources + 32];

    snprintf(name, sizeof name, "fn%u", index);
    snprintf(file, sizeof file, "%s/unit%u.js", world->sources, index % FILES);
    struct emitter e = {jitsym_begin(name), pristine[index], 0, 16 * (1 + below(7)), index};
    jitsym_declared_at(e.b, file, first);
    jitsym_returns(e.b, int64);
    for (uint32_t i = 0; i < f->count; i++) {
        struct statement *s = &f->statements[i];
        s->start = e.size;
        if (s->kind == INLINED)
            describe_inlined(&e, file, first, first + i);
        else
            jitsym_line(e.b, e.size, file, first + i, 0);
        if (s->kind == ENTER)
            emit_prologue(&e);
        emit_padding(&e);
        emit_trace(&e, i);
        s->traced = e.size;
        if (s->kind == RETURN)
            emit_epilogue(&e);
        else if (s->kind != ENTER)
            emit_work(&e, s);
        if (s->kind == INLINED)
            jitsym_enter_scope(e.b, e.size, JITSYM_FUNCTION_SCOPE);
    }

    uint8_t *code = find_room(e.size, refill);
    check_unused(code, e.size);
    mark(code, e.size, true);
    memcpy(code, e.code, e.size);
    f->size = e.size;
    f->address = (uintptr_t)code;
    require(jitsym_commit(e.b, code, e.size) == JITSYM_OK, "a failed commit", code);
    note_shadow(f);
    f->version++;
}

/* Changes, all made under the lock ------------------------------------------------------------- */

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

static void hook(void)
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
static generated *pick(void)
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

static void check(long result, long n)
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

    jitsym_types *types = jitsym_types_create();
    /* At each change of symbols GDB parses this name again for `watch -location`, as C. */
    int64 = jitsym_signed_type(types, "long", 8);
    pair_type = jitsym_struct_type(types, "Pair", 16);
    jitsym_add_member(pair_type, "total", int64, 0);
    jitsym_add_member(pair_type, "n", int64, 8);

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
