#include "lexer.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

enum { MAX_NAME_LENGTH = 255, FIRST_KEYWORD = TOKEN_FN, FIRST_SYMBOL = TOKEN_OR };

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

static const char *const SPELLINGS[TOKEN_KIND_COUNT] = {
    [TOKEN_FN] = "fn",         [TOKEN_LET] = "let",       [TOKEN_IF] = "if",
    [TOKEN_ELSE] = "else",     [TOKEN_WHILE] = "while",   [TOKEN_RETURN] = "return",
    [TOKEN_OR] = "||",         [TOKEN_AND] = "&&",        [TOKEN_EQUAL] = "==",
    [TOKEN_NOT_EQUAL] = "!=",  [TOKEN_LESS_EQUAL] = "<=", [TOKEN_GREATER_EQUAL] = ">=",
    [TOKEN_LESS] = "<",        [TOKEN_GREATER] = ">",     [TOKEN_PLUS] = "+",
    [TOKEN_MINUS] = "-",       [TOKEN_STAR] = "*",        [TOKEN_SLASH] = "/",
    [TOKEN_PERCENT] = "%",     [TOKEN_NOT] = "!",         [TOKEN_ASSIGN] = "=",
    [TOKEN_OPEN_PAREN] = "(",  [TOKEN_CLOSE_PAREN] = ")", [TOKEN_OPEN_BRACE] = "{",
    [TOKEN_CLOSE_BRACE] = "}", [TOKEN_COMMA] = ",",       [TOKEN_SEMICOLON] = ";",
};

const char *token_spelling(enum token_kind kind)
{
    return SPELLINGS[kind];
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

struct lexer lexer_start(const struct source *source)
{
    const char *start = source->text;
    if (starts_with(start, BYTE_ORDER_MARK))
        start += strlen(BYTE_ORDER_MARK);
    return (struct lexer){
        .cursor = start,
        .end = source->text + source->length,
        .line_start = start,
        .path = source->path,
        .line = 1,
    };
}

/* Only a line feed ends a line, because that is how debuggers count when they list the file. */
static void skip_space_and_comments(struct lexer *lexer)
{
    for (;;) {
        if (*lexer->cursor == '\n') {
            lexer->line++;
            lexer->line_start = ++lexer->cursor;
        } else if (*lexer->cursor == '#') {
            lexer->cursor += strcspn(lexer->cursor, "\r\n");
        } else if (*lexer->cursor == ' ' || *lexer->cursor == '\t' ||
                   starts_with(lexer->cursor, "\r\n")) {
            lexer->cursor++;
        } else {
            return;
        }
    }
}

static void read_number(struct lexer *lexer, struct token *token)
{
    token->kind = TOKEN_NUMBER;
    for (; isdigit((unsigned char)*lexer->cursor); lexer->cursor++) {
        int digit = *lexer->cursor - '0';
        if (token->number > (INT64_MAX - digit) / 10)
            fail_at(token->position, "number is larger than %" PRId64, INT64_MAX);
        token->number = token->number * 10 + digit;
    }
    if (is_name_character(*lexer->cursor) || *lexer->cursor == '.')
        fail_at(token->position, "a number may hold only the digits 0 to 9");
}

static void read_name_or_keyword(struct lexer *lexer, struct token *token)
{
    while (is_name_character(*lexer->cursor))
        lexer->cursor++;
    size_t length = (size_t)(lexer->cursor - token->text);
    if (length > MAX_NAME_LENGTH)
        fail_at(token->position, "name is longer than %d bytes", MAX_NAME_LENGTH);

    token->kind = TOKEN_NAME;
    for (int kind = FIRST_KEYWORD; kind < FIRST_SYMBOL; kind++) {
        if (strlen(SPELLINGS[kind]) == length && starts_with(token->text, SPELLINGS[kind]))
            token->kind = (enum token_kind)kind;
    }
}

static void read_symbol(struct lexer *lexer, struct token *token)
{
    for (int kind = FIRST_SYMBOL; kind < TOKEN_KIND_COUNT; kind++) {
        if (starts_with(lexer->cursor, SPELLINGS[kind])) {
            token->kind = (enum token_kind)kind;
            lexer->cursor += strlen(SPELLINGS[kind]);
            return;
        }
    }
    unsigned char byte = (unsigned char)*lexer->cursor;
    if (byte == '\r')
        fail_at(token->position, "stray carriage return; end lines with LF or CRLF");
    if (isprint(byte))
        fail_at(token->position, "unexpected character '%c'", byte);
    fail_at(token->position, "unexpected byte 0x%02x; save as UTF-8, with only ASCII in code",
            byte);
}

struct token lexer_next(struct lexer *lexer)
{
    skip_space_and_comments(lexer);
    uint32_t column = (uint32_t)(lexer->cursor - lexer->line_start) + 1;
    struct token token = {.position = {lexer->path, lexer->line, column}, .text = lexer->cursor};

    if (lexer->cursor == lexer->end)
        token.kind = TOKEN_END;
    else if (isdigit((unsigned char)*lexer->cursor))
        read_number(lexer, &token);
    else if (is_name_character(*lexer->cursor))
        read_name_or_keyword(lexer, &token);
    else
        read_symbol(lexer, &token);
    token.length = (int)(lexer->cursor - token.text);
    return token;
}
