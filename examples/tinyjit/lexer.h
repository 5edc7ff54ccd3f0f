/* Turns text into tokens. */
#ifndef TINY_LEXER_H
#define TINY_LEXER_H

#include "source.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_NUMBER,

    TOKEN_FN,
    TOKEN_LET,
    TOKEN_IF,
    TOKEN_ELSE,
    TOKEN_WHILE,
    TOKEN_RETURN,

    /* Symbols are tried in this order, so "<=" must come before "<". */
    TOKEN_OR,
    TOKEN_AND,
    TOKEN_EQUAL,
    TOKEN_NOT_EQUAL,
    TOKEN_LESS_EQUAL,
    TOKEN_GREATER_EQUAL,
    TOKEN_LESS,
    TOKEN_GREATER,
    TOKEN_PLUS,
    TOKEN_MINUS,
    TOKEN_STAR,
    TOKEN_SLASH,
    TOKEN_PERCENT,
    TOKEN_NOT,
    TOKEN_ASSIGN,
    TOKEN_OPEN_PAREN,
    TOKEN_CLOSE_PAREN,
    TOKEN_OPEN_BRACE,
    TOKEN_CLOSE_BRACE,
    TOKEN_COMMA,
    TOKEN_SEMICOLON,

    TOKEN_KIND_COUNT
};

struct token {
    enum token_kind kind;
    struct position position;
    const char *text; /* points into the source */
    int length;
    int64_t number;
};

/* A copy can be used to look ahead. */
struct lexer {
    const char *cursor;
    const char *end;
    const char *line_start;
    const char *path;
    uint32_t line;
};

struct lexer lexer_start(const struct source *source);

/* Exits with a message if the text is not a token. */
struct token lexer_next(struct lexer *lexer);

/* How a keyword or symbol is written. */
const char *token_spelling(enum token_kind kind);

#endif
