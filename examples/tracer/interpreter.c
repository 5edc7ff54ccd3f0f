/* Runs bytecode, and records the paths that get hot. */
#include "tracer.h"

#include <string.h>

enum { HOT = 3 };

struct machine {
    tagged slots[SLOT_COUNT];
    unsigned return_pc;
    print_function *print;
};

/* Runs one instruction, and returns the next pc. */
static unsigned step(struct machine *machine, unsigned pc)
{
    const struct instruction *instruction = &program[pc];
    tagged *slots = machine->slots;
    unsigned a = instruction->a;
    tagged b = slots[instruction->b];
    tagged c = slots[instruction->c];

    switch (instruction->op) {
    case OP_MOVE:
        slots[a] = b;
        break;
    case OP_ADD:
        slots[a] = b + c;
        break;
    case OP_MULTIPLY:
        slots[a] = UNTAG(b) * c;
        break;
    case OP_IF_LESS:
        return b < c ? pc + 1 : a;
    case OP_IF_AND:
        return b & c ? pc + 1 : a;
    case OP_JUMP:
        return a;
    case OP_CALL:
        slots[functions[a].slot] = b;
        machine->return_pc = pc + 1;
        return functions[a].start;
    case OP_RETURN:
        return machine->return_pc;
    case OP_PRINT:
        machine->print(UNTAG(b));
        break;
    default:
        break;
    }
    return pc + 1;
}

/* Runs up to the next loop header, and compiles that path unless it is too long. */
static unsigned record(struct machine *machine, unsigned pc)
{
    struct path path = {.pcs = {pc}};

    while (path.length < MAX_PATH_LENGTH) {
        pc = step(machine, pc);
        path.pcs[++path.length] = pc;
        if (program[pc].op == OP_LOOP || program[pc].op == OP_HALT) {
            cache_add(&path, machine->print);
            break;
        }
    }
    return pc;
}

bool interpret(print_function *print)
{
    struct machine machine = {.print = print};
    unsigned heat[PROGRAM_SIZE] = {0};
    bool has_left_trace = false;
    entry_stub *enter = cache_open();

    if (!enter)
        return false;
    memcpy(machine.slots, initial_slots, sizeof machine.slots);
    for (unsigned pc = 0; program[pc].op != OP_HALT;) {
        const struct trace *trace = cache_find(pc);
        if (trace) {
            cache_link_exits();
            pc = enter(machine.slots, trace->code);
        } else if ((has_left_trace || program[pc].op == OP_LOOP) && ++heat[pc] % HOT == 0) {
            pc = record(&machine, pc);
        } else {
            pc = step(&machine, pc);
        }
        has_left_trace = trace != NULL;
    }
    cache_close();
    return true;
}
