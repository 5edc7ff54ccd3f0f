/* `jitsym serve FOLDER`: the GDB script's helper, and no public interface. As a process of its own,
 * it can do GDB no harm, whatever a file holds.
 *
 * A request is three 64-bit words (its kind, a number and a length) and that many bytes. The answer
 * is lines of text, and then an empty one. gdb-scripts/jitsym_gdb/helper.py is the other end. */
#include "command/command.h"
#include "command/inference.h"
#include "command/input.h"
#include "command/slices.h"
#include "command/v8.h"

#include <errno.h>
#include <inttypes.h>
#include <jitsym/extend.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum request_kind {
    /* More bytes of the file with this number: "problem TEXT", once for each file; "abandoned". */
    READ,
    /* That file will not grow. */
    END,
    /* The ranges that GDB has sections for. */
    AVOID,
    /* The lines of slices.h, with no "remove" unless the number is 1; "outdated"; "problem TEXT".
     */
    WRITE,
    /* "START SIZE CAN_BE_INFERRED IS_FROM_V8" of the function at this address. */
    FIND,
    /* "OFFSET KIND REGISTER VALUE ADDEND" for each rule of this code. */
    INFER,
    /* "START" of each function in these ranges. */
    LIST,
    /* Writes the functions in these rising ranges as 0.elf, with no sections; "problem TEXT". */
    NAME,
    /* The functions in this range are also at the address that the number gives. */
    COPY,
    /* The ranges that are not executable, for the reads that follow. */
    DATA
};

enum { MOST_INPUTS = 256, LONGEST_REQUEST = 1 << 26 };

static void read_more(struct input *input, const struct jsym_buffer *bytes)
{
    bool was_sound = !*input->problem;

    input_read(input, bytes->bytes, bytes->length);
    if (was_sound && *input->problem)
        printf("problem %s\n", input->problem);
    if (input->format == ABANDONED)
        puts("abandoned");
}

static void write_slices(const char *folder, bool may_remove)
{
    if (may_remove)
        slices_remove_outdated();
    int error = slices_add_new(folder);
    if (error)
        printf("problem %s\n", strerror(error));
    if (slices_are_outdated())
        puts("outdated");
}

static void print_place(void *context, const jitsym_function *function)
{
    (void)context;
    printf("%" PRIuPTR " %" PRIu32 " %d %d\n", function->start, function->size,
           !function->shape_id && function->size <= LARGEST_INFERRED,
           v8_kind_of(jitsym_function_name(function)) != NOT_V8);
}

static void print_start(void *context, const jitsym_function *function)
{
    (void)context;
    printf("%" PRIuPTR "\n", function->start);
}

static void append_function(void *functions, const jitsym_function *function)
{
    *(jitsym_function *)must_have(jsym_buffer_extend(functions, sizeof *function)) = *function;
}

static void visit_ranges(const struct jsym_buffer *ranges, jitsym_function_visitor *visit,
                         void *context)
{
    for (size_t i = 0; i < JSYM_ITEM_COUNT(*ranges, struct jsym_range); i++) {
        struct jsym_range range = ((const struct jsym_range *)ranges->bytes)[i];
        jitsym_for_each((const void *)range.start, range.end - range.start, visit, context);
    }
}

static void write_names(const char *folder, const struct jsym_buffer *ranges)
{
    struct jsym_buffer functions = {0};
    char *path = formatted("%s/0.elf", folder);

    visit_ranges(ranges, append_function, &functions);
    struct symbol_file file = {.functions = (const jitsym_function *)functions.bytes,
                               .count = JSYM_ITEM_COUNT(functions, jitsym_function),
                               .machine = jsym_host_arch->elf_machine};
    int error = file.count ? write_symbol_file(path, &file) : ENOENT;
    if (error)
        printf("problem %s\n", strerror(error));
    jsym_buffer_free(&functions);
    free(path);
}

static void copy_functions(struct jsym_range from, uintptr_t to)
{
    struct jsym_buffer listed = {0}, builders = {0};
    const struct jsym_buffer nothing = {0};

    list_functions(&listed, from, &nothing);
    const jitsym_function *functions = (const jitsym_function *)listed.bytes;
    size_t count = JSYM_ITEM_COUNT(listed, *functions);
    jitsym_builder **copies = must_have(jsym_buffer_extend(&builders, count * sizeof *copies));
    /* The names last only until the first commit. */
    for (size_t i = 0; i < count; i++)
        copies[i] = jitsym_begin(jitsym_function_name(&functions[i]));
    for (size_t i = 0; i < count; i++)
        jitsym_commit(copies[i], (const void *)(functions[i].start - from.start + to),
                      functions[i].size);
    jsym_buffer_free(&listed);
    jsym_buffer_free(&builders);
}

static void print_rule(void *context, const jitsym_rule_row *row)
{
    (void)context;
    printf("%" PRIu32 " %d %u %" PRId32 " %" PRIu32 "\n", row->offset, (int)row->kind, row->reg,
           row->value, row->addend);
}

static void print_rules(const struct jsym_buffer *code)
{
    jitsym_builder *b = jitsym_begin("inferred");

    infer_rules(b, code->bytes, code->length);
    jitsym_builder_rules(b, print_rule, NULL);
    jitsym_discard(b);
}

static bool answer(const char *folder, uint64_t kind, uint64_t number, struct jsym_buffer *bytes)
{
    static struct input inputs[MOST_INPUTS];
    static struct jsym_buffer data;

    if (kind == READ && number < MOST_INPUTS) {
        inputs[number].data = &data;
        read_more(&inputs[number], bytes);
    } else if (kind == END && number < MOST_INPUTS) {
        input_end(&inputs[number]);
    } else if (kind == AVOID) {
        slices_avoid(*bytes);
        *bytes = (struct jsym_buffer){0};
    } else if (kind == DATA) {
        jsym_buffer_free(&data);
        data = *bytes;
        *bytes = (struct jsym_buffer){0};
    } else if (kind == WRITE) {
        write_slices(folder, number);
    } else if (kind == FIND) {
        jitsym_for_each((const void *)number, 1, print_place, NULL);
    } else if (kind == INFER) {
        print_rules(bytes);
    } else if (kind == LIST) {
        visit_ranges(bytes, print_start, NULL);
    } else if (kind == NAME) {
        write_names(folder, bytes);
    } else if (kind == COPY && bytes->length == sizeof(struct jsym_range)) {
        copy_functions(*(const struct jsym_range *)bytes->bytes, number);
    } else {
        return false;
    }
    return putchar('\n') != EOF && fflush(stdout) == 0;
}

/* The script kills us when it has done. So GDB has died, and has left its folder behind. */
static void remove_folder(const char *folder)
{
    char *output = formatted("%s/output", folder); /* see output_of in running.py */

    slices_delete_files(folder);
    unlink(output);
    rmdir(folder);
    free(output);
}

int serve_command(char **arguments)
{
    struct jsym_buffer bytes = {0};
    struct {
        uint64_t kind, number, length;
    } request;
    bool is_sound = true, has_served = false;

    if (!arguments[0] || arguments[1])
        return usage_error("serve is only for the GDB script");
    if (!start_registry(&slices_listener))
        must_have(NULL);
    while (is_sound && fread(&request, sizeof request, 1, stdin) == 1) {
        bytes.length = 0;
        is_sound = request.length <= LONGEST_REQUEST &&
                   fread(must_have(jsym_buffer_extend(&bytes, request.length)), 1, request.length,
                         stdin) == request.length &&
                   answer(arguments[0], request.kind, request.number, &bytes);
        has_served = true;
    }
    if (is_sound && has_served)
        remove_folder(arguments[0]);
    jsym_buffer_free(&bytes);
    return is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}
