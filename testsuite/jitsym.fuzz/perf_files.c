/* A libFuzzer target for the parsers of perf maps and jitdumps. A file that comes in pieces must
 * give the same functions and the same message as when it comes whole. The first byte is the
 * pieces' size. Inference is left out. */
#include "command/input.h"
#include "command/symbol_file.h"
#include "testsuite/unit/support/require.h"

static void describe_line(void *text, const jitsym_line_row *row)
{
    jsym_buffer_put(text, &row->offset, sizeof row->offset);
    jsym_buffer_put(text, &row->line, sizeof row->line);
}

static void describe(void *text, const jitsym_function *function)
{
    const char *name = jitsym_function_name(function);
    struct jsym_range code = jsym_function_range(function);

    for (const char *at = name; *at; at++)
        REQUIRE((unsigned char)*at >= ' ', "a name has a control character");
    jsym_buffer_put(text, name, strlen(name));
    jsym_buffer_put(text, &code, sizeof code);
    jitsym_function_lines(function, describe_line, text);
}

static struct jsym_buffer read_in_pieces(const uint8_t *bytes, size_t size, size_t piece)
{
    struct input input = {.infers_rules = true};
    struct jsym_buffer text = {0};

    jitsym_remove_range(NULL, SIZE_MAX);
    for (size_t at = 0; at < size; at += piece)
        input_read(&input, bytes + at, size - at < piece ? size - at : piece);
    input_end(&input);
    jsym_buffer_put(&text, input.problem, strlen(input.problem) + 1);
    jitsym_for_each(NULL, SIZE_MAX, describe, &text);
    input_free(&input);
    return text;
}

static void write_all(void)
{
    struct jsym_buffer functions = {0};
    const struct jsym_buffer nothing = {0};

    list_functions(&functions, (struct jsym_range){0, UINTPTR_MAX}, &nothing);
    struct symbol_file file = {(const jitsym_function *)functions.bytes,
                               JSYM_ITEM_COUNT(functions, jitsym_function), &nothing, 2, EM_X86_64};
    REQUIRE(!file.count || write_symbol_file("/dev/null", &file) == 0, "no symbol file");
    jsym_buffer_free(&functions);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static bool is_started;

    is_started = is_started || start_registry(NULL);
    if (!size)
        return 0;
    struct jsym_buffer whole = read_in_pieces(bytes + 1, size - 1, size);
    struct jsym_buffer pieces = read_in_pieces(bytes + 1, size - 1, bytes[0] + 1u);
    REQUIRE(whole.length == pieces.length && memcmp(whole.bytes, pieces.bytes, whole.length) == 0,
            "the pieces give another result");
    write_all();
    jsym_buffer_free(&whole);
    jsym_buffer_free(&pieces);
    return 0;
}
