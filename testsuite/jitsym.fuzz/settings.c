/* A libFuzzer target for the parser of JITSYM and its message, against a second parser. It calls
 * the parser itself, since jitsym_configure would go on to start outputs that write files. */
#include "registrar/api/config.c" // NOLINT(bugprone-suspicious-include)
#include "testsuite/unit/support/require.h"

#include <ctype.h>
#include <strings.h>

static size_t messages;

/* These three are linked in place of the library's system calls. */
void __wrap_jsym_block_write_signals(void *signals)
{
    (void)signals;
}

void __wrap_jsym_unblock_write_signals(void *signals)
{
    (void)signals;
}

ssize_t __wrap_write(int fd, const char *line, size_t length)
{
    REQUIRE(fd == fileno(stderr) && length && line[length - 1] == '\n', "a message is no line");
    REQUIRE(memcmp(line + length - 4, "off", 3) == 0, "a message lost the list of choices");
    for (const char *at = strchr(line, '"'); *at != ';'; at++)
        REQUIRE(*at >= ' ' && *at <= '~', "a message has a byte that does not show");
    messages++;
    return (ssize_t)length;
}

/* Cuts `text` up. */
static struct choice parse_simply(char *text, size_t *unknown_words)
{
    struct choice choice = {0};
    bool off = false;

    for (char *at = text; *at; at++)
        if (isspace((unsigned char)*at))
            *at = ',';
    for (char *word; (word = strsep(&text, ","));) {
        unsigned set = 0;
        for (unsigned row = 0; row < OUTPUT_COUNT; row++)
            set |= (unsigned)(strcasecmp(word, outputs[row].word) == 0) << row;
        bool is_off = strcasecmp(word, "off") == 0;
        *unknown_words += *word && !set && !is_off;
        choice.set |= set;
        off |= is_off;
    }
    choice.has_known_word = off || choice.set;
    choice.set = off ? 0 : choice.set ? choice.set : DEFAULT_SET;
    return choice;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *text = strndup((const char *)bytes, size);
    size_t unknown_words = 0;

    REQUIRE(text, "the test ran out of memory");
    messages = 0;
    struct choice actual = parse_list(text, report_unknown);
    struct choice expected = parse_simply(text, &unknown_words);
    REQUIRE(actual.set == expected.set && actual.has_known_word == expected.has_known_word &&
                actual.has_unknown_word == (unknown_words > 0),
            "the parsers disagree");
    REQUIRE(messages == unknown_words, "%zu messages for %zu words", messages, unknown_words);
    free(text);
    return 0;
}
