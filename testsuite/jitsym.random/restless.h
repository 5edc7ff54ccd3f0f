/* The memory that restless.c shares with the driver. world.py has the same layout. */
#ifndef TEST_RESTLESS_H
#define TEST_RESTLESS_H

#include <jitsym.h>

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

struct world {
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
};

typedef long generated(long n);

extern struct world *world;
extern _Thread_local struct thread *self;

unsigned below(unsigned limit);

/* Generated code calls these. */
void hook(void);
generated *pick(void);
void check(long result, long n);

void create_types(void);

/* Writes the function's code, sets its size and offsets, and returns its description. */
jitsym_builder *generate(struct function *f, uint8_t *code);

#endif
