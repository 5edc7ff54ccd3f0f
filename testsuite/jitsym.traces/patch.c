/* Patches `inner` between its runs, or from the function that it calls.
 * Usage: patch between|within|unbracketed [read-only | trace]
 *
 * With "trace", `inner` has exact lines and the process has had a second thread. */
#include "testsuite/lib/jit.h"

#include <jitsym/patch.h>
#include <jitsym/trace.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static const uint8_t add_100[] = {0x48, 0x83, 0xc0, 0x64}; /* add rax, 100 */
static const uint8_t sub_52[] = {0x83, 0xc0, 0xcc, 0x90};  /* add eax, -52; nop */

static uint8_t *page, *site;
static bool is_bracketed, is_read_only, patches_within;
static int postponed, misread;

static void protect(int access)
{
    require(!is_read_only || mprotect(page, JIT_PAGE, access) == 0, "mprotect");
}

static void patch(const uint8_t *old, const uint8_t *new)
{
    if (!is_bracketed || jitsym_begin_patch(site, sizeof add_100) == JITSYM_OK) {
        misread += memcmp(site, old, sizeof add_100) != 0;
        protect(PROT_READ | PROT_WRITE);
        memcpy(site, new, sizeof add_100);
        protect(PROT_READ | PROT_EXEC);
    } else {
        postponed++;
    }
    if (is_bracketed)
        jitsym_end_patch();
}

static long leaf(long x)
{
    if (patches_within)
        patch(add_100, sub_52);
    patches_within = false;
    return x + 100;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static jit_function *compile_inner(bool is_trace)
{
    struct code code;
    pthread_t thread;

    code_begin(&code, "inner");
    code_sample(&code, INNER_LINE, leaf);
    if (is_trace) {
        jitsym_exact_lines(code.builder);
        require(!pthread_create(&thread, NULL, do_nothing, NULL) && !pthread_join(thread, NULL),
                "a thread");
    }
    return code_install(&code, page);
}

int main(int argc, char **argv)
{
    require(argc > 1, "a scenario");
    is_bracketed = strcmp(argv[1], "unbracketed") != 0;
    is_read_only = argc > 2 && strcmp(argv[2], "read-only") == 0;
    page = jit_map(JIT_PAGE);
    for (int i = 0; i < WARM_UP_FILLERS; i++)
        jit_filler(page + JIT_MAX_CODE + (size_t)i * FILLER_SIZE);
    jit_function *inner = compile_inner(argc > 2 && strcmp(argv[2], "trace") == 0);
    /* Its first byte may be a trap already. */
    site = (uint8_t *)memmem(page, JIT_MAX_CODE, add_100 + 1, sizeof add_100 - 1) - 1;
    protect(PROT_READ | PROT_EXEC);
    checkpoint();

    long results[3] = {inner(1)};
    patches_within = strcmp(argv[1], "within") == 0;
    if (!patches_within)
        patch(add_100, sub_52);
    results[1] = inner(1);
    if (!postponed) /* over an operand that looks like a trap */
        patch(sub_52, add_100);
    results[2] = inner(1);
    printf("%ld %ld %ld, %d postponed, %d misread\n", results[0], results[1], results[2], postponed,
           misread);
    return 0;
}
