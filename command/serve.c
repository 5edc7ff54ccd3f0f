/* `jitsym serve FOLDER`: the GDB script's helper, and no public interface. As a process of its own,
 * it can do GDB no harm, whatever a file holds.
 *
 * A request is three 64-bit words (its kind, a number and a length) and that many bytes. The answer
 * is lines of text, and then an empty one. gdb-scripts/jitsym_gdb/helper.py is the other end. */
#include "command/command.h"
#include "command/inference.h"
#include "command/input.h"
#include "command/slices.h"

#include <inttypes.h>
#include <jitsym/extend.h>
#include <stdio.h>
#include <stdlib.h>

enum request_kind {
    READ,  /* more bytes of the file with this number: "problem TEXT", once for each file */
    END,   /* that file will not grow */
    AVOID, /* the ranges that GDB has sections for */
    WRITE, /* the lines of slices.h, but no "remove" unless the number is 1; "outdated";
              "problem TEXT" */
    FIND,  /* "START SIZE" of the function at this address, if its rules are to be inferred */
    INFER  /* "OFFSET KIND REGISTER VALUE ADDEND" for each rule of this code */
};

enum { MOST_INPUTS = 256, LONGEST_REQUEST = 1 << 26 };

static void read_more(struct input *input, const struct jsym_buffer *bytes)
{
    bool was_sound = !*input->problem;

    input_read(input, bytes->bytes, bytes->length);
    if (was_sound && *input->problem)
        printf("problem %s\n", input->problem);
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
    if (!function->shape_id && function->size <= LARGEST_INFERRED)
        printf("%" PRIuPTR " %" PRIu32 "\n", function->start, function->size);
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

    if (kind == READ && number < MOST_INPUTS) {
        read_more(&inputs[number], bytes);
    } else if (kind == END && number < MOST_INPUTS) {
        input_end(&inputs[number]);
    } else if (kind == AVOID) {
        slices_avoid(*bytes);
        *bytes = (struct jsym_buffer){0};
    } else if (kind == WRITE) {
        write_slices(folder, number);
    } else if (kind == FIND) {
        jitsym_for_each((const void *)number, 1, print_place, NULL);
    } else if (kind == INFER) {
        print_rules(bytes);
    } else {
        return false;
    }
    return putchar('\n') != EOF && fflush(stdout) == 0;
}

int serve_command(char **arguments)
{
    struct jsym_buffer bytes = {0};
    struct {
        uint64_t kind, number, length;
    } request;
    bool is_sound = true;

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
    }
    jsym_buffer_free(&bytes);
    return is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}
