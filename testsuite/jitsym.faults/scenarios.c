#include "testsuite/jitsym.faults/scenarios.h"

#include "testsuite/jitsym.faults/injector.h"
#include "testsuite/jitsym.faults/views.h"
#include "testsuite/jitsym.objects/loader.h"
#include "testsuite/unit/support/require.h"

#include <jitsym/extend.h>
#include <jitsym/infer.h>
#include <jitsym/lookup.h>
#include <jitsym/pieces.h>
#include <jitsym/profile.h>
#include <jitsym/source.h>
#include <jitsym/stackmap.h>
#include <jitsym/variables.h>
#include <limits.h>

enum { SIZE = 32, MEMBERS = 3, SLOTS = 128 };

static const struct scenario *current;
static uint8_t (*slots)[SIZE];
static struct loaded program, names, compressed, maps;
static long open_groups;
static FILE *full_disk;

void prepare_scenario(const struct scenario *scenario, const char *folder)
{
    char path[PATH_MAX];

    current = scenario;
    slots = (void *)new_arena();
    memset(slots, 0xcc, SLOTS * sizeof *slots); /* so that a move looks for stray breakpoints */
    snprintf(path, sizeof path, "%s/program.obj", folder);
    load(&program, path, new_arena());
    snprintf(path, sizeof path, "%s/names.obj", folder);
    load(&names, path, new_arena());
    snprintf(path, sizeof path, "%s/compressed.obj", folder);
    load(&compressed, path, new_arena());
    snprintf(path, sizeof path, "%s/maps.obj", folder);
    load(&maps, path, new_arena());
    full_disk = fopen("/dev/full", "w");
    REQUIRE(full_disk && setvbuf(full_disk, NULL, _IONBF, 0) == 0, "no /dev/full");
    if (scenario->exits_abruptly) {
        setenv("JITSYM", scenario->outputs, 1);
        views.outputs = scenario->outputs;
    }
}

#define CANNOT_FAIL(call) (require_success(call), JITSYM_OK)

static void require_success(jitsym_status status)
{
    REQUIRE(!status, "%s", jitsym_strerror(status));
}

/* Outputs and listeners ------------------------------------------------------------------------ */

static jitsym_status switch_to(const char *outputs)
{
    jitsym_status status = jitsym_configure(outputs);

    if (!status)
        views.outputs = outputs;
    return status;
}

static jitsym_status configure(void)
{
    return current->exits_abruptly ? JITSYM_OK : switch_to(current->outputs);
}

static jitsym_status turn_off(void)
{
    return current->exits_abruptly ? JITSYM_OK : switch_to("off");
}

static jitsym_status configure_debuggers(void)
{
    return switch_to("gdb,gdb-reader,lldb");
}

static jitsym_status configure_tables(void)
{
    return switch_to("gdb-reader,unwind,symbol-table");
}

static jitsym_status configure_no_debugger(void)
{
    return switch_to("symbol-table");
}

static jitsym_status enable_lookup(void)
{
    jitsym_status status = jitsym_enable_lookup();

    views.has_lookup = !status;
    return status;
}

static jitsym_status listen_briefly(void)
{
    jitsym_listener_id id;
    jitsym_status status =
        jitsym_add_listener(&(jitsym_listener){.struct_size = sizeof(jitsym_listener)}, 0, &id);

    return status ? status : CANNOT_FAIL(jitsym_remove_listener(id));
}

jitsym_status tear_down(void)
{
    require_success(jitsym_remove_range(NULL, SIZE_MAX));
    REQUIRE(!open_groups, "%ld groups have not ended", open_groups);
    require_success(switch_to("off"));
    return JITSYM_OK;
}

/* Descriptions --------------------------------------------------------------------------------- */

static jitsym_builder *begin_simple(const char *name)
{
    jitsym_builder *b = jitsym_begin(name);

    jitsym_line(b, 0, "/a.js", 1, 0);
    jitsym_line(b, 8, "/b.js", 2, 0);
    jitsym_frame_prologue(b, 0);
    return b;
}

static jitsym_type *make_types(jitsym_types *types, jitsym_builder *b)
{
    jitsym_type *word = jitsym_signed_type(types, "word", 8);
    jitsym_type *node = jitsym_struct_type(types, "node", 32);
    jitsym_type *colour = jitsym_enum_type(types, "colour", word);

    jitsym_fail(b, jitsym_add_enumerator(colour, "red", 1));
    jitsym_fail(b, jitsym_add_member(node, "next", jitsym_pointer_type(types, node), 0));
    jitsym_fail(b, jitsym_add_member(node, "colours", jitsym_array_type(types, colour, 2), 8));
    return jitsym_named_type(types, "list", node);
}

/* Its calls come out of order, since sorting takes memory too. */
static jitsym_builder *begin_rich(const char *name)
{
    jitsym_builder *b = begin_simple(name);
    jitsym_types *types = jitsym_types_create();
    jitsym_type *list = make_types(types, b);
    jitsym_scope call = jitsym_inlined_call(b, JITSYM_FUNCTION_SCOPE, "callee", "/a.js", 1, 0);
    jitsym_variable local = jitsym_local(b, jitsym_block(b, call), "local", list);

    jitsym_line(b, 4, "/a.js", 3, 0);
    jitsym_saved(b, 2, JITSYM_X86_64_RBX, -24);
    jitsym_inlined_declared_at(b, call, "/b.js", 1);
    jitsym_enter_scope(b, 24, JITSYM_FUNCTION_SCOPE);
    jitsym_enter_scope(b, 8, call + 1);
    jitsym_statement(b, 8, "/b.js", 2, 0);
    jitsym_statement(b, 4, "/a.js", 3, 0);
    jitsym_dead(b, 20, local);
    jitsym_on_stack(b, 10, local, -64);
    jitsym_on_stack(b, 4, jitsym_parameter(b, JITSYM_FUNCTION_SCOPE, "n", list), -96);
    jitsym_returns(b, list);
    jitsym_types_release(types);
    return b;
}

static jitsym_status add_name(void)
{
    return jitsym_add("name", slots[0], SIZE);
}

static jitsym_status add_simple(void)
{
    return jitsym_commit(begin_simple("simple"), slots[1], SIZE);
}

static jitsym_status add_rich(void)
{
    return jitsym_commit(begin_rich("rich"), slots[2], SIZE);
}

static jitsym_status add_inlining(void)
{
    jitsym_builder *b = begin_simple("inlining");

    jitsym_enter_scope(b, 8, jitsym_inlined_call(b, JITSYM_FUNCTION_SCOPE, "f", "/a.js", 1, 0));
    return jitsym_commit(b, slots[2], SIZE);
}

/* It outgrows the builder's first arrays and the store's page. */
static jitsym_status add_large(void)
{
    jitsym_builder *b = jitsym_begin("large");
    char file[32];

    for (uint32_t i = 0; i < 8 * SIZE; i++) {
        snprintf(file, sizeof file, "/file-%u.js", i % 18);
        jitsym_line(b, i, file, 1 + i * 1000, 0);
        jitsym_cfa(b, i, JITSYM_X86_64_RSP, (int32_t)i);
    }
    return jitsym_commit(b, slots[100], 8 * sizeof *slots);
}

static jitsym_status add_with_source(void)
{
    jitsym_source *source;
    jitsym_status status = jitsym_add_source("eval", "1 + 1\n", 6, &source);

    if (status)
        return status;
    jitsym_builder *b = jitsym_begin("evaluated");
    jitsym_line(b, 0, jitsym_source_file(source), 1, 0);
    status = jitsym_commit(b, slots[3], SIZE);
    require_success(jitsym_release_source(source));
    return status;
}

/* Tables grow and shrink. Most of the commits would only repeat the others, and meet no fault. */
static jitsym_status gather_and_thin_out(void)
{
    enum { CROWD = 1280, ONE_IN = 32 };
    uint8_t(*places)[SIZE] = slots + SLOTS;
    bool is_armed = injector->is_armed;

    for (unsigned i = 0; i < CROWD; i++) {
        injector->is_armed = is_armed && !(i & (i - 1));
        jitsym_status status = jitsym_commit(begin_simple("crowd"), places[i], SIZE);
        injector->is_armed = false;
        if (status == JITSYM_ERROR_NO_MEMORY)
            status = jitsym_commit(begin_simple("crowd"), places[i], SIZE);
        require_success(status);
    }
    injector->is_armed = is_armed;
    for (unsigned i = 0; i < CROWD; i += ONE_IN)
        require_success(jitsym_remove_range(places[i + 1], (ONE_IN - 1) * sizeof *places));
    return JITSYM_OK;
}

/* Pieces and groups ---------------------------------------------------------------------------- */

static jitsym_status add_pieces(void)
{
    jitsym_piece pieces[] = {{slots[12], SIZE / 2}, {slots[10], SIZE}};
    return jitsym_commit_pieces(begin_rich("pieces"), pieces, COUNT_OF(pieces));
}

static jitsym_status add_simple_pieces(void)
{
    jitsym_piece pieces[] = {{slots[12], SIZE}, {slots[10], SIZE}};
    return jitsym_commit_pieces(begin_simple("pieces"), pieces, COUNT_OF(pieces));
}

static jitsym_status add_pieces_over_others(void)
{
    jitsym_piece pieces[] = {{slots[0], SIZE}, {slots[1], SIZE}, {slots[10], SIZE}};
    return jitsym_commit_pieces(begin_simple("new pieces"), pieces, COUNT_OF(pieces));
}

static void end_group(void *context)
{
    (void)context;
    open_groups--;
}

static jitsym_status add_members(const jitsym_group_member *members, bool shows_object)
{
    jitsym_group group = {.struct_size = sizeof group,
                          .members = members,
                          .member_count = MEMBERS,
                          .object = program.image,
                          .object_size = program.size,
                          .flags = shows_object ? JITSYM_SHOW_OBJECT : 0,
                          .ended = end_group};
    jitsym_status status = jitsym_commit_group(&group, NULL);

    open_groups += !status;
    return status;
}

static jitsym_status add_shown_group(void)
{
    jitsym_group_member members[MEMBERS];

    for (size_t i = 0; i < MEMBERS; i++)
        members[i] = (jitsym_group_member){begin_simple("shown"), slots[20 + 2 * i], SIZE};
    return add_members(members, true);
}

/* Over a function with types, both pieces of another, and two members of a shown group. */
static jitsym_status add_group_over_others(void)
{
    jitsym_group_member members[MEMBERS] = {{begin_simple("over"), slots[2], 11 * sizeof *slots},
                                            {begin_simple("over"), slots[20], 3 * sizeof *slots},
                                            {begin_simple("beside"), slots[30], SIZE}};
    return add_members(members, false);
}

static jitsym_status remove_shown_member(void)
{
    return CANNOT_FAIL(jitsym_remove(slots[22]));
}

static jitsym_status move_shown_member(void)
{
    return jitsym_move(slots[24], slots[26]);
}

static jitsym_status remove_group(void)
{
    return CANNOT_FAIL(jitsym_remove_group(jitsym_group_at(slots[20])));
}

static jitsym_status move_piece(void)
{
    return jitsym_move(slots[10], slots[14]);
}

static jitsym_status move_over_another(void)
{
    return jitsym_move(slots[1], slots[0]);
}

static jitsym_status remove_third(void)
{
    return CANNOT_FAIL(jitsym_remove(slots[2]));
}

/* Profiles ------------------------------------------------------------------------------------- */

static jitsym_status start_arcs(void)
{
    return jitsym_start_arcs(16);
}

static jitsym_status sample_briefly(void)
{
    jitsym_status status = jitsym_start_sampling(1);
    return status ? status : CANNOT_FAIL(jitsym_stop_sampling());
}

/* An output that has failed stays off. */
static jitsym_status count_and_write(void)
{
    static size_t callee;

    jitsym_count_arc((const void *)count_and_write, slots[++callee]);
    jitsym_count_arc(slots[1] + 9, slots[callee]);
    jitsym_status status = jitsym_write_profiles();
    return status == JITSYM_ERROR_OUTPUT_FAILED && injector->failures ? JITSYM_OK : status;
}

/* The optional libraries ----------------------------------------------------------------------- */

static jitsym_status add_program(void)
{
    return jitsym_add_object_with(program.image, program.size, &program.options, NULL);
}

static jitsym_status add_lines_only(void)
{
    names.options.flags = JITSYM_OBJECT_LINES_ONLY;
    return jitsym_add_object_with(names.image, names.size, &names.options, NULL);
}

static jitsym_status add_compressed(void)
{
    return jitsym_add_object_with(compressed.image, compressed.size, &compressed.options, NULL);
}

static jitsym_status add_maps(void)
{
    return jitsym_add_object_with(maps.image, maps.size, &maps.options, NULL);
}

static jitsym_status parse_stack_map(void)
{
    jitsym_stackmap *map;
    jitsym_status status = jitsym_stackmap_from_object(maps.image, maps.size, &maps.options, &map);

    REQUIRE(status ? !map : jitsym_stackmap_find_id(map, 78, 1) != NULL, "the map is wrong");
    REQUIRE(status || jitsym_stackmap_print(map, full_disk) == JITSYM_ERROR_OUTPUT_FAILED,
            "a full disk goes unnoticed");
    jitsym_stackmap_free(map);
    return status;
}

/* push rbp; mov rbp, rsp; test edi, edi; jz 1f; push rbx; pop rbx; 1: pop rbp; ret */
static const uint8_t framed[] = {0x55, 0x48, 0x89, 0xe5, 0x85, 0xff,
                                 0x74, 2,    0x53, 0x5b, 0x5d, 0xc3};

/* lea rdx, [table]; movsxd rax, [rdx + 4 * rdi]; add rax, rdx; jmp rax; two cases; the table; and
 * unreachable bytes that fit no frame */
static const char dispatching[] = "\x48\x8d\x15\x0d\0\0\0\x48\x63\x04\xba\x48\x01\xd0\xff\xe0"
                                  "\xc3\x53\x5b\xc3\xfc\xff\xff\xff\xfd\xff\xff\xff\x5b\x5b\xc3";

static jitsym_status infer_through_table(void)
{
    jitsym_builder *b = jitsym_begin("dispatching");

    jitsym_infer_unwind(b, dispatching, sizeof dispatching - 1);
    return jitsym_commit(b, slots[1], sizeof dispatching - 1);
}

static jitsym_status infer_and_check(void)
{
    jitsym_unwind_check result = {.struct_size = sizeof result};
    jitsym_builder *b = jitsym_begin("inferred");

    jitsym_infer_unwind(b, framed, sizeof framed);
    jitsym_fail(b, jitsym_check_unwind(b, framed, sizeof framed, &result));
    return jitsym_commit(b, slots[0], sizeof framed);
}

/* The scripts ---------------------------------------------------------------------------------- */

/* clang-format off */
step *const changes[] = {
    configure, add_name, add_simple, add_pieces, add_large, add_shown_group, move_shown_member,
    remove_group, add_shown_group, remove_shown_member, move_piece, move_over_another,
    listen_briefly, NULL};
step *const overlaps[] = {
    configure, add_name, add_simple, add_rich, add_simple_pieces, add_shown_group,
    add_group_over_others, add_pieces_over_others, NULL};
step *const switches[] = {
    configure, add_simple, add_shown_group, configure_debuggers, configure_tables,
    configure_no_debugger, configure, NULL};
step *const lookups[] = {
    configure, add_simple, enable_lookup, add_simple_pieces, add_inlining, add_pieces_over_others,
    move_piece, NULL};
step *const events[] = {
    configure, add_name, add_simple, add_inlining, move_over_another, remove_third, turn_off, NULL};
step *const profiles[] = {
    configure, start_arcs, add_simple, count_and_write, add_inlining, count_and_write,
    move_over_another, remove_third, sample_briefly, NULL};
step *const sources[] = {configure, add_with_source, add_with_source, NULL};
step *const objects[] = {
    configure, add_program, add_program, add_lines_only, add_compressed, add_maps, parse_stack_map,
    NULL};
step *const inference[] = {configure, infer_and_check, infer_through_table, NULL};
step *const crowds[] = {configure, enable_lookup, gather_and_thin_out, NULL};
step *const idling[] = {configure, add_with_source, add_rich, add_shown_group, NULL};
/* clang-format on */
