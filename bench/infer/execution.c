#include "bench/infer/execution.h"

#include "registrar/support/buffer.h"
#include "testsuite/unit/support/require.h"

#include <unicorn/unicorn.h>

#define MUST(call) REQUIRE((call) == UC_ERR_OK, "Unicorn failed")

#define CODE UINT64_C(0x100000000000)
#define STACK UINT64_C(0x200000000000)
#define CALLERS_VALUES UINT64_C(0x3a5c00000000)

enum { WORD = 8, PAGE = 4096, STACK_SIZE = 1 << 20, MAX_PAGES = 8 };
enum { SMALL_NUMBER = 64 }; /* harmless as a size, and aligned as a pointer */

static const uint64_t real_cfa = STACK + STACK_SIZE - PAGE;

/* The way out of a branch that has not been taken yet. */
struct fork {
    uint32_t offset;
    uc_context *registers;
    size_t deepest;
    uint8_t *stack; /* from `deepest` up */
};

struct execution {
    const struct jsym_machine *machine;
    void *decoder;
    struct jsym_code code;
    struct observer observer;
    uc_engine *engine;
    uint8_t *stack;
    size_t deepest; /* the offset in `stack` below which nothing has been used */
    bool *has_run;  /* by offset */
    struct jsym_buffer forks;
    uint64_t pages[MAX_PAGES]; /* mapped for the instruction in hand */
    unsigned page_count;
};

/* Registers and memory ------------------------------------------------------------------------- */

static int unicorn_register(const struct execution *e, unsigned reg)
{
    static const int x86_64[] = {UC_X86_REG_RAX, UC_X86_REG_RDX, UC_X86_REG_RCX, UC_X86_REG_RBX,
                                 UC_X86_REG_RSI, UC_X86_REG_RDI, UC_X86_REG_RBP, UC_X86_REG_RSP};
    static const int aarch64[] = {UC_ARM64_REG_X29, UC_ARM64_REG_X30, UC_ARM64_REG_SP};
    const struct jsym_machine *machine = e->machine;

    if (machine == &jsym_infer_x86_64)
        return reg < COUNT_OF(x86_64)         ? x86_64[reg]
               : reg < machine->return_column ? UC_X86_REG_R8 + (int)(reg - COUNT_OF(x86_64))
                                              : UC_X86_REG_RIP;
    return reg < machine->frame_pointer  ? UC_ARM64_REG_X0 + (int)reg
           : reg < machine->first_vector ? aarch64[reg - machine->frame_pointer]
                                         : UC_ARM64_REG_D8 + (int)(reg - machine->first_vector);
}

static uint64_t value_in(const struct execution *e, unsigned reg)
{
    uint64_t value = 0;

    MUST(uc_reg_read(e->engine, unicorn_register(e, reg), &value));
    return value;
}

static void set_register(const struct execution *e, unsigned reg, uint64_t value)
{
    MUST(uc_reg_write(e->engine, unicorn_register(e, reg), &value));
}

static uint64_t word_at(const struct execution *e, uint64_t address)
{
    uint64_t word = SMALL_NUMBER;

    if (address - STACK <= STACK_SIZE - WORD)
        memcpy(&word, e->stack + (address - STACK), WORD);
    return word;
}

static uint64_t callers_value(unsigned reg)
{
    return CALLERS_VALUES + ((uint64_t)reg << 32);
}

static bool map_page(uc_engine *engine, uc_mem_type type, uint64_t address, int size, int64_t value,
                     void *context)
{
    struct execution *e = context;
    uint64_t words[PAGE / WORD], page = address / PAGE * PAGE;

    (void)type, (void)size, (void)value;
    if (e->page_count == MAX_PAGES || uc_mem_map(engine, page, PAGE, UC_PROT_READ | UC_PROT_WRITE))
        return false;
    e->pages[e->page_count++] = page;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = SMALL_NUMBER;
    return uc_mem_write(engine, page, words, sizeof words) == UC_ERR_OK;
}

static void ignore_system_call(uc_engine *engine, uint32_t number, void *context)
{
    (void)engine, (void)number, (void)context;
}

/* Paths ---------------------------------------------------------------------------------------- */

static void spoil_scratch_registers(const struct execution *e)
{
    const struct jsym_machine *machine = e->machine;

    for (uint64_t set = machine->general & ~machine->preserved & ~JSYM_BIT(machine->stack_pointer);
         set;)
        set_register(e, jsym_take_register(&set), SMALL_NUMBER);
}

static bool step(struct execution *e, const struct jsym_instruction *is)
{
    uint64_t address = CODE + is->offset;
    bool has_run = uc_emu_start(e->engine, address, address + is->length, 0, 1) == UC_ERR_OK;
    uint64_t top = value_in(e, e->machine->stack_pointer) - e->machine->red_zone - STACK;

    while (e->page_count)
        MUST(uc_mem_unmap(e->engine, e->pages[--e->page_count], PAGE));
    e->deepest = top < e->deepest ? top / WORD * WORD : e->deepest;
    return has_run || !jsym_written_by(is);
}

static void add_fork(struct execution *e, uint32_t offset)
{
    size_t size = STACK_SIZE - e->deepest;
    struct fork fork = {.offset = offset, .deepest = e->deepest, .stack = zeroed(size, 1)};

    memcpy(fork.stack, e->stack + e->deepest, size);
    MUST(uc_context_alloc(e->engine, &fork.registers));
    MUST(uc_context_save(e->engine, fork.registers));
    jsym_buffer_put(&e->forks, &fork, sizeof fork);
    REQUIRE(!e->forks.failed, "out of memory");
}

static uint32_t take_fork(struct execution *e)
{
    struct fork fork;

    e->forks.length -= sizeof fork;
    memcpy(&fork, e->forks.bytes + e->forks.length, sizeof fork);
    memset(e->stack + e->deepest, 0, STACK_SIZE - e->deepest);
    e->deepest = fork.deepest;
    memcpy(e->stack + e->deepest, fork.stack, STACK_SIZE - e->deepest);
    MUST(uc_context_restore(e->engine, fork.registers));
    uc_context_free(fork.registers);
    free(fork.stack);
    return fork.offset;
}

/* Returns where the path goes on, or JSYM_OUTSIDE. */
static uint32_t run_instruction(struct execution *e, uint32_t offset)
{
    struct jsym_instruction is = {.offset = offset, .target = JSYM_OUTSIDE};

    e->machine->summarise(e->decoder, &e->code, &is);
    uint32_t next = offset + is.length;
    switch (is.flow) {
    case JSYM_GOES_ON:
        return step(e, &is) ? next : JSYM_OUTSIDE;
    case JSYM_BRANCHES:
        if (is.target != JSYM_OUTSIDE && !e->has_run[is.target])
            add_fork(e, is.target);
        return next;
    case JSYM_JUMPS:
        return is.target;
    case JSYM_CALLS:
        spoil_scratch_registers(e);
        if (!e->machine->pushed_by_call)
            set_register(e, e->machine->return_column, CODE + next);
        return e->observer.returns(e->observer.context, offset) ? next : JSYM_OUTSIDE;
    default:
        return JSYM_OUTSIDE;
    }
}

static void start_engine(struct execution *e)
{
    bool is_x86_64 = e->machine == &jsym_infer_x86_64;
    uc_hook hook;

    MUST(uc_open(is_x86_64 ? UC_ARCH_X86 : UC_ARCH_ARM64, is_x86_64 ? UC_MODE_64 : UC_MODE_ARM,
                 &e->engine));
    MUST(uc_mem_map(e->engine, CODE, (size_t)(e->code.size / PAGE + 2) * PAGE,
                    UC_PROT_READ | UC_PROT_EXEC));
    MUST(uc_mem_write(e->engine, CODE, e->code.bytes, e->code.size));
    MUST(uc_mem_map_ptr(e->engine, STACK, STACK_SIZE, UC_PROT_READ | UC_PROT_WRITE, e->stack));
    MUST(uc_hook_add(e->engine, &hook, UC_HOOK_MEM_READ_UNMAPPED | UC_HOOK_MEM_WRITE_UNMAPPED,
                     (void *)(uintptr_t)map_page, e, 1, 0));
    if (!is_x86_64)
        MUST(uc_hook_add(e->engine, &hook, UC_HOOK_INTR, (void *)(uintptr_t)ignore_system_call, e,
                         1, 0));
}

static void enter(struct execution *e)
{
    const struct jsym_machine *machine = e->machine;
    uint64_t return_address = callers_value(machine->return_column);
    uint64_t top = real_cfa - machine->pushed_by_call;

    spoil_scratch_registers(e);
    for (uint64_t set = machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set);
        set_register(e, reg, callers_value(reg));
    }
    set_register(e, machine->stack_pointer, top);
    memcpy(e->stack + (top - STACK), &return_address, machine->pushed_by_call);
    e->deepest = top - machine->red_zone - STACK;
}

void execute(const struct jsym_machine *machine, void *decoder, struct jsym_code code,
             struct observer observer)
{
    struct execution e = {.machine = machine,
                          .decoder = decoder,
                          .code = code,
                          .observer = observer,
                          .stack = zeroed(STACK_SIZE, 1),
                          .has_run = zeroed(code.size, sizeof *e.has_run)};

    start_engine(&e);
    enter(&e);
    for (add_fork(&e, 0); e.forks.length;) {
        for (uint32_t at = take_fork(&e); at < code.size && !e.has_run[at];
             at = run_instruction(&e, at)) {
            e.has_run[at] = true;
            observer.before_instruction(observer.context, &e, at);
        }
    }
    uc_close(e.engine);
    jsym_buffer_free(&e.forks);
    free(e.has_run);
    free(e.stack);
}

/* Rules ---------------------------------------------------------------------------------------- */

static bool is_anywhere(const struct execution *e, uint64_t value)
{
    uint64_t lowest = value_in(e, e->machine->stack_pointer) - e->machine->red_zone;

    for (uint64_t set = e->machine->general; set;)
        if (value_in(e, jsym_take_register(&set)) == value)
            return true;
    for (uint64_t at = STACK + e->deepest; at < STACK + STACK_SIZE; at += WORD)
        if ((at >= lowest || lowest - STACK > STACK_SIZE) && word_at(e, at) == value)
            return true;
    return false;
}

bool recovers_caller(const struct execution *e, const struct jsym_row *row)
{
    if (row->cfa.reg >= e->machine->register_count)
        return false;
    uint64_t cfa = value_in(e, row->cfa.reg) + (uint64_t)row->cfa.distance;
    bool recovers = (row->cfa.is_loaded ? word_at(e, cfa) + row->cfa.addend : cfa) == real_cfa;

    for (uint64_t set = e->machine->preserved; set && recovers;) {
        unsigned reg = jsym_take_register(&set);
        struct jsym_home home = row->homes[reg];
        unsigned holder = home.kind == JSYM_UNCHANGED ? reg : (unsigned)home.where;
        uint64_t value = callers_value(reg);

        if (home.kind == JSYM_LOST)
            recovers = !is_anywhere(e, value);
        else if (home.kind == JSYM_IN_SLOT)
            recovers = word_at(e, real_cfa + (uint64_t)home.where) == value;
        else
            recovers = holder < e->machine->register_count && value_in(e, holder) == value;
    }
    return recovers;
}
