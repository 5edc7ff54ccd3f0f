/* Patches SIZE bytes at OFFSET in code that never runs. CODE is in hex, where each / starts a line
 * and each + a function. The lines are those of sample.src, from 2 on.
 * Usage: sites CODE OFFSET SIZE */
#include "testsuite/lib/jit.h"

#include <jitsym/patch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NOP = 0x90 };

static uint8_t *site;

static void compile(const char *text, uint8_t *place)
{
    for (uint32_t line = 2; *text; text += *text == '+') {
        struct code code;
        code_begin(&code, "function");
        code_line(&code, "sample.src", line++);
        for (; *text && *text != '+'; text++) {
            if (*text == '/') {
                code_line(&code, "sample.src", line++);
            } else {
                uint8_t byte = (uint8_t)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
                code_emit(&code, &byte, 1);
                text++;
            }
        }
        code_install(&code, place);
        place += code.size;
    }
}

int main(int argc, char **argv)
{
    require(argc == 4, "three arguments");
    uint8_t *page = jit_map(JIT_PAGE);
    size_t size = strtoul(argv[3], NULL, 10);
    site = page + strtoul(argv[2], NULL, 10);
    compile(argv[1], page);
    checkpoint();

    bool may_patch = jitsym_begin_patch(site, size) == JITSYM_OK;
    if (may_patch)
        memset(site, NOP, size);
    jitsym_end_patch();
    checkpoint();

    while (size && site[size - 1] == NOP)
        size--;
    puts(!may_patch ? "postponed" : size ? "damaged" : "patched");
    return 0;
}
