/* A parsed program: a table of functions, each with its syntax tree. All of it is in the pool. */
#ifndef TINY_PROGRAM_H
#define TINY_PROGRAM_H

#include "lexer.h"

#include <stdbool.h>

enum { MAX_PARAMETERS = 6 };

struct variable {
    const char *name;
    int slot; /* parameters come first; variables of different blocks may share a slot */
};

enum expression_kind {
    EXPRESSION_NUMBER,   /* number */
    EXPRESSION_VARIABLE, /* variable */
    EXPRESSION_CALLBACK, /* function, as the argument of a builtin */
    EXPRESSION_CALL,     /* function(operands) */
    EXPRESSION_NEGATE,   /* -operands */
    EXPRESSION_NOT,      /* !operands */
    EXPRESSION_CHAIN     /* operands, then each of operations from left to right */
};

struct expression {
    enum expression_kind kind;
    int64_t number;
    const struct variable *variable;
    struct function *function;
    struct position position; /* of a call */
    bool is_inlined;
    int first_slot; /* where an inlined callee's slots begin among the caller's */
    struct expression *operands;
    struct operation *operations;
    struct expression *next; /* the next argument of the same call */
};

/* The "+ b" of "a + b - c". A list, unlike a tree, keeps long sums from using up the stack. */
struct operation {
    enum token_kind symbol;
    struct position position;
    struct expression *operand;
    struct operation *next;
};

enum statement_kind {
    STATEMENT_EXPRESSION, /* value; */
    STATEMENT_ASSIGN,     /* variable = value; with or without "let" */
    STATEMENT_RETURN,     /* return value; */
    STATEMENT_IF,         /* if value { body } else { otherwise } */
    STATEMENT_WHILE       /* while value { body } */
};

struct statement {
    enum statement_kind kind;
    struct position position;
    const struct variable *variable;
    bool declares; /* it begins with "let" */
    struct expression *value;
    struct statement *body;
    struct statement *otherwise;
    struct statement *next;
};

enum function_kind { FUNCTION_UNDEFINED, FUNCTION_SCRIPT, FUNCTION_BUILTIN };

struct function {
    uintptr_t entry; /* the address of its machine code; 0 until it is compiled */
    enum function_kind kind;
    const char *name;
    int parameter_count;
    const struct variable *parameters[MAX_PARAMETERS];
    size_t inlined_tokens; /* what inlining it adds to a caller; 0 if it is never inlined */
    bool takes_callback;   /* its first argument names a function of one parameter */
    int slot_count;
    struct position start;
    struct position closing_brace;
    struct statement *body;
    const struct instruction *bytecode; /* NULL until it is interpreted */
    size_t bytecode_length;
    unsigned long interpreted_calls;
    struct function *next_in_bucket;
};

/* Starts out zeroed. */
struct program {
    struct function **buckets;
    size_t bucket_count;
    size_t function_count;
    size_t token_count;
    struct function *main;
    bool counts_calls;       /* for the gprof and pprof outputs */
    unsigned long hot_after; /* so many calls of each function are interpreted */
};

/* Finds the function of this name, or adds an undefined one. */
struct function *program_function(struct program *program, const char *name, size_t length);

/* Compares a zero-terminated name with a piece of source text. */
bool name_equals(const char *name, const char *text, size_t length);

#endif
