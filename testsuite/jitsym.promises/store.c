/* Writes to standard output a compact symfile that uses every feature of the current format.
 *
 * Any change to the format other than a new flag or optional section needs a new version:
 * 1. Raise JSYM_COMPACT_VERSION, and VERSION in gdb-scripts/jitsym_gdb/symfile.py. Keep decoding
 *    the old versions in both.
 * 2. Use the new feature here.
 * 3. Store the output, also from an AArch64 build, which has its own opcodes. Never replace a
 *    stored file.
 *        make test-programs
 *        name=testsuite/unit/data/compact-v2-x86_64
 *        build/testsuite/jitsym.promises/store > $name.symfile
 *        build/testsuite/unit/stored_symfile_test $name.symfile > $name.txt
 * 4. Check the text against this file, add both to stored.exp, and update interface.txt. */
#include "registrar/builder/builder.h"
#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/require.h"

#include <jitsym/pieces.h>
#include <jitsym/variables.h>
#include <unistd.h>

enum { STRIDE = 1000, FILLERS = 16, FAR_AWAY = 1 << 30, UNKNOWN_TAG = 99, UNKNOWN_FLAG = 1 << 15 };

static const char *const base = (const char *)UINT64_C(0x200000000000);
static const char source[] = "testsuite/lib/sample.src";

static void commit(jitsym_builder *b, size_t place)
{
    REQUIRE(!jitsym_commit(b, base + place * STRIDE, STRIDE), "a commit failed");
}

static void commit_rules(void)
{
    const struct jsym_arch *arch = jsym_host_arch;
    unsigned vector = arch->high_registers ? JITSYM_AARCH64_V31 : JITSYM_X86_64_XMM15;
    jitsym_builder *b = jitsym_begin("rules");

    jitsym_cfa(b, 4, arch->stack_pointer, 16);
    jitsym_saved(b, 4, arch->frame_pointer, -16);
    jitsym_cfa(b, 8, arch->frame_pointer, 16);
    jitsym_saved(b, 200, vector, 9);
    jitsym_cfa(b, 200, 12, -3);
    jitsym_held_in(b, 300, arch->return_column, 11);
    jitsym_undefined(b, 300, 3);
    jitsym_restored(b, 400, arch->return_column);
    jitsym_restored(b, 400, arch->frame_pointer);
    jitsym_restored(b, 400, vector);
    jitsym_cfa_loaded(b, 500, arch->frame_pointer, -200, 300);
    jitsym_outermost(b, 600);
    jitsym_as_at_entry(b, 700);
    commit(b, 0);
}

static void commit_lines_and_sections(void)
{
    jitsym_types *types = jitsym_types_create();
    jitsym_builder *b = jitsym_begin("lines");

    jitsym_declared_at(b, "/a.js", 10);
    jitsym_line(b, 4, "/a.js", 11, 3);
    jitsym_line(b, 300, "b.js", 70000, 0);
    jitsym_line(b, 310, NULL, 0, 0);
    jitsym_line(b, 320, "/a.js", 9, 0);
    jitsym_cfa(b, 4, jsym_host_arch->stack_pointer, 32);
    jitsym_scope call = jitsym_inlined_call(b, JITSYM_FUNCTION_SCOPE, "callee", "/a.js", 12, 5);
    jitsym_enter_scope(b, 300, call);
    jitsym_enter_scope(b, 310, JITSYM_FUNCTION_SCOPE);
    jitsym_on_stack(b, 0, jitsym_local(b, call, "v", jitsym_signed_type(types, "word", 8)), -16);
    jsym_builder_add_section(b, (enum jsym_section_tag)UNKNOWN_TAG, "later", sizeof "later");
    b->flags |= UNKNOWN_FLAG;
    commit(b, 2);
    jitsym_types_release(types);
}

static void commit_pieces(void)
{
    const jitsym_piece pieces[] = {{base + 3 * STRIDE, STRIDE}, {base + FAR_AWAY, STRIDE}};
    jitsym_builder *b = jitsym_begin("pieces");

    jitsym_line(b, 0, source, 2, 0);
    jitsym_line(b, STRIDE + 4, source, 3, 0);
    jitsym_cfa(b, 4, jsym_host_arch->stack_pointer, 48);
    REQUIRE(!jitsym_commit_pieces(b, pieces, COUNT_OF(pieces)), "a commit failed");
}

/* stored.c has the code for this one. */
static void commit_appended(void)
{
    jitsym_builder *b = jitsym_begin("appended");

    jitsym_line(b, 0, source, 5, 0);
    jitsym_cfa_loaded(b, 2, jsym_host_arch->stack_pointer, 0, 16);
    commit(b, 1);
}

int main(void)
{
    REQUIRE(chdir("/usr") == 0 && !jitsym_configure("gdb"), "cannot start");
    commit_rules();
    commit_lines_and_sections();
    commit_pieces();
    commit(jitsym_begin("replaced"), 1);
    for (size_t place = 4; place < 4 + FILLERS; place++)
        commit(jitsym_begin("filler"), place);
    REQUIRE(!jitsym_configure("gdb-reader"), "cannot configure");
    commit_appended();
    REQUIRE(!jitsym_remove_range(base + 5 * STRIDE, (size_t)2 * STRIDE), "cannot remove");

    REQUIRE(count_symfiles(SYMFILE_COMPACT) == 1, "the functions do not share a symfile");
    for (const struct jit_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next)
        if (kind_of(entry) == SYMFILE_COMPACT)
            fwrite(entry->symfile, 1, entry->size, stdout);
    return fclose(stdout) != 0;
}
