/* shapes MACHINE FILE: prints what is inferred at each point of a file of machine code, as the
 * offset and then either the gap or the rules that differ from "unchanged". */
#include "registrar/infer/analysis.h"

#include <stdio.h>

static void print_point(void *context, const struct jsym_point *point)
{
    static const char *const gaps[] = {"",           "not-reached", "undecodable",
                                       "stack-lost", "return-lost", "contradiction"};
    const struct jsym_machine *machine = context;

    printf("%u ", point->offset);
    if (point->gap) {
        puts(gaps[point->gap]);
        return;
    }
    struct jsym_cfa cfa = point->row->cfa;
    if (cfa.is_loaded)
        printf("*(r%u%+d)+%u", cfa.reg, cfa.distance, cfa.addend);
    else
        printf("r%u%+d", cfa.reg, cfa.distance);
    for (uint64_t set = machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set), column = jsym_column_of(machine, reg);
        struct jsym_home home = point->row->homes[reg];
        if (home.kind == JSYM_IN_SLOT &&
            !(machine->pushed_by_call && reg == machine->return_column))
            printf(" r%u@%d", column, home.where);
        else if (home.kind == JSYM_IN_REGISTER)
            printf(" r%u=r%d", column, home.where);
        else if (home.kind == JSYM_LOST)
            printf(" r%u=lost", column);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    static uint8_t bytes[4096];
    FILE *file = argc == 3 ? fopen(argv[2], "rb") : NULL;
    struct jsym_analysis analysis;

    if (!file)
        return 1;
    const struct jsym_machine *machine =
        strcmp(argv[1], "aarch64") == 0 ? &jsym_infer_aarch64 : &jsym_infer_x86_64;
    struct jsym_code code = {bytes, (uint32_t)fread(bytes, 1, sizeof bytes, file), 0x100000};
    fclose(file);
    bool done = jsym_analyse(&analysis, machine, code, NULL);
    if (done)
        jsym_walk(&analysis, print_point, (void *)machine);
    jsym_end_analysis(&analysis);
    return !done;
}
