/* The guest that uses jitsym. */
#include "testsuite/jitsym.neighbours/guest.h"

#include <jitsym/lookup.h>
#include <jitsym/profile.h>
#include <jitsym/source.h>

enum { CHURN_COUNT = 20 };

/* Not mapped by us, so that an unloaded guest leaves nothing behind, and not in this object, where
 * GDB would take it for data. */
uint8_t *host_allocate(size_t size);

static uint8_t *fillers;

static jit_function *compile(const char *name, jit_function *callee)
{
    return jit_sample(name, INNER_LINE, callee, host_allocate(JIT_MAX_CODE));
}

static void churn(void)
{
    if (!fillers)
        fillers = host_allocate(CHURN_COUNT * FILLER_SIZE);
    for (int i = 0; i < CHURN_COUNT; i++)
        jit_filler(fillers + i * FILLER_SIZE);
    require_ok(jitsym_remove_range(fillers, CHURN_COUNT * FILLER_SIZE));
}

static void remove_all(void)
{
    require_ok(jitsym_remove_range(NULL, SIZE_MAX));
}

static void use_everything(void)
{
    void *code = host_allocate(FILLER_SIZE);
    jitsym_builder *builder = jitsym_begin("evaluated");
    jitsym_source *source;

    require_ok(jitsym_enable_lookup());
    require_ok(jitsym_start_arcs(0));
    jitsym_count_arc(code, code);
    require_ok(jitsym_add_source("eval.js", "1", 1, &source));
    jitsym_line(builder, 0, jitsym_source_file(source), 1, 0);
    require_ok(jitsym_commit(builder, code, FILLER_SIZE));
    require_ok(jitsym_release_source(source));
}

GUEST jitsym_guest = {compile, churn, remove_all, NULL, use_everything};
