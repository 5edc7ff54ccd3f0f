#include "parser.h"

#include "pool.h"

#include <inttypes.h>
#include <string.h>

/* These bound the stack that the parser, the compiler and one generated frame can use. */
enum { MAX_NESTING = 500, MAX_VARIABLES = 256 };

enum precedence {
    PRECEDENCE_NONE,
    PRECEDENCE_OR,
    PRECEDENCE_AND,
    PRECEDENCE_COMPARISON,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT
};

static const enum precedence PRECEDENCES[TOKEN_KIND_COUNT] = {
    [TOKEN_OR] = PRECEDENCE_OR,
    [TOKEN_AND] = PRECEDENCE_AND,
    [TOKEN_EQUAL] = PRECEDENCE_COMPARISON,
    [TOKEN_NOT_EQUAL] = PRECEDENCE_COMPARISON,
    [TOKEN_LESS] = PRECEDENCE_COMPARISON,
    [TOKEN_LESS_EQUAL] = PRECEDENCE_COMPARISON,
    [TOKEN_GREATER] = PRECEDENCE_COMPARISON,
    [TOKEN_GREATER_EQUAL] = PRECEDENCE_COMPARISON,
    [TOKEN_PLUS] = PRECEDENCE_SUM,
    [TOKEN_MINUS] = PRECEDENCE_SUM,
    [TOKEN_STAR] = PRECEDENCE_PRODUCT,
    [TOKEN_SLASH] = PRECEDENCE_PRODUCT,
    [TOKEN_PERCENT] = PRECEDENCE_PRODUCT,
};

/* A use of a function. It is checked at the end, since the definition may come later. */
struct use {
    const struct function *function;
    struct position position;
    int argument_count;
    struct use *next;
};

struct parser {
    struct program *program;
    struct lexer lexer;
    struct token token; /* the next one to be taken */
    struct position previous_end;
    int nesting;
    struct function *function;
    const struct variable *variables[MAX_VARIABLES]; /* those in scope, by slot */
    int variable_count;
    struct use *uses;
    struct use **uses_end;
};

/* Tokens --------------------------------------------------------------------------------------- */

static struct token take(struct parser *parser)
{
    struct token taken = parser->token;
    parser->previous_end = taken.position;
    parser->previous_end.column += (uint32_t)taken.length;
    parser->token = lexer_next(&parser->lexer);
    parser->program->token_count++;
    return taken;
}

static bool take_if(struct parser *parser, enum token_kind kind)
{
    if (parser->token.kind != kind)
        return false;
    take(parser);
    return true;
}

static enum token_kind peek_second(const struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    return lexer_next(&ahead).kind;
}

static _Noreturn void fail_expecting(const struct parser *parser, const char *wanted)
{
    const struct token *found = &parser->token;
    if (found->kind == TOKEN_END)
        fail_at(parser->previous_end, "expected %s before the end of the file", wanted);
    fail_at(found->position, "expected %s before '%.*s'", wanted, found->length, found->text);
}

/* Points to where the symbol is missing, which may be lines before the next token. */
static void expect(struct parser *parser, enum token_kind kind)
{
    if (!take_if(parser, kind))
        fail_at(parser->previous_end, "expected '%s'", token_spelling(kind));
}

static struct token expect_name(struct parser *parser, const char *description)
{
    if (parser->token.kind != TOKEN_NAME)
        fail_expecting(parser, description);
    return take(parser);
}

static void nest(struct parser *parser)
{
    if (++parser->nesting > MAX_NESTING)
        fail_at(parser->token.position, "nested more than %d levels deep", MAX_NESTING);
}

/* Names ---------------------------------------------------------------------------------------- */

static const struct variable *find_variable(const struct parser *parser, struct token name)
{
    for (int slot = 0; slot < parser->variable_count; slot++) {
        if (name_equals(parser->variables[slot]->name, name.text, (size_t)name.length))
            return parser->variables[slot];
    }
    return NULL;
}

static const struct variable *use_variable(const struct parser *parser, struct token name)
{
    const struct variable *variable = find_variable(parser, name);
    if (!variable)
        fail_at(name.position, "unknown variable '%.*s'", name.length, name.text);
    return variable;
}

static const struct variable *declare_variable(struct parser *parser, struct token name)
{
    if (find_variable(parser, name))
        fail_at(name.position, "variable '%.*s' is already declared", name.length, name.text);
    if (parser->variable_count == MAX_VARIABLES)
        fail_at(name.position, "more than %d variables in scope", MAX_VARIABLES);

    struct variable *variable = pool_allocate(sizeof *variable);
    variable->name = pool_copy_string(name.text, (size_t)name.length);
    variable->slot = parser->variable_count++;
    parser->variables[variable->slot] = variable;
    if (parser->function->slot_count < parser->variable_count)
        parser->function->slot_count = parser->variable_count;
    return variable;
}

static struct function *function_named(struct parser *parser, struct token name)
{
    return program_function(parser->program, name.text, (size_t)name.length);
}

static struct use *record_use(struct parser *parser, const struct function *function,
                              struct position position)
{
    struct use *use = pool_allocate(sizeof *use);
    use->function = function;
    use->position = position;
    *parser->uses_end = use;
    parser->uses_end = &use->next;
    return use;
}

static void check_use(const struct use *use)
{
    const struct function *function = use->function;
    if (function->kind == FUNCTION_UNDEFINED)
        fail_at(use->position, "unknown function '%s'", function->name);
    if (function->parameter_count != use->argument_count)
        fail_at(use->position, "'%s' takes %d argument%s, but would get %d", function->name,
                function->parameter_count, function->parameter_count == 1 ? "" : "s",
                use->argument_count);
}

/* Expressions ---------------------------------------------------------------------------------- */

static struct expression *parse_expression(struct parser *parser);

static struct expression *new_expression(enum expression_kind kind)
{
    struct expression *expression = pool_allocate(sizeof *expression);
    expression->kind = kind;
    return expression;
}

static struct expression *parse_callback(struct parser *parser)
{
    struct token name = expect_name(parser, "the name of a function");
    struct expression *callback = new_expression(EXPRESSION_CALLBACK);
    callback->function = function_named(parser, name);
    record_use(parser, callback->function, name.position)->argument_count = 1;
    return callback;
}

/* Sets slots aside for the callee, so that calls in its arguments get others. */
static void plan_inlining(struct parser *parser, struct expression *call)
{
    static const struct variable reserved = {.name = ""};
    const struct function *callee = call->function;

    if (!callee->inlined_tokens || parser->variable_count + callee->slot_count > MAX_VARIABLES)
        return;
    call->is_inlined = true;
    call->first_slot = parser->variable_count;
    for (int slot = 0; slot < callee->slot_count; slot++)
        parser->variables[parser->variable_count++] = &reserved;
    if (parser->function->slot_count < parser->variable_count)
        parser->function->slot_count = parser->variable_count;
    parser->program->token_count += callee->inlined_tokens;
}

static struct expression *parse_call(struct parser *parser)
{
    struct token name = take(parser);
    struct expression *call = new_expression(EXPRESSION_CALL);
    call->function = function_named(parser, name);
    struct use *use = record_use(parser, call->function, name.position);

    call->position = name.position;
    plan_inlining(parser, call);
    expect(parser, TOKEN_OPEN_PAREN);
    if (take_if(parser, TOKEN_CLOSE_PAREN))
        return call;
    struct expression **end = &call->operands;
    do {
        bool is_callback = use->argument_count == 0 && call->function->takes_callback;
        *end = is_callback ? parse_callback(parser) : parse_expression(parser);
        end = &(*end)->next;
        use->argument_count++;
    } while (take_if(parser, TOKEN_COMMA));
    expect(parser, TOKEN_CLOSE_PAREN);
    return call;
}

static struct expression *parse_operand(struct parser *parser)
{
    struct expression *result;
    nest(parser);
    switch (parser->token.kind) {
    case TOKEN_NUMBER:
        result = new_expression(EXPRESSION_NUMBER);
        result->number = take(parser).number;
        break;
    case TOKEN_NAME:
        if (peek_second(parser) == TOKEN_OPEN_PAREN) {
            int variable_count = parser->variable_count;
            result = parse_call(parser);
            parser->variable_count = variable_count; /* frees the slots of an inlined call */
        } else {
            result = new_expression(EXPRESSION_VARIABLE);
            result->variable = use_variable(parser, take(parser));
        }
        break;
    case TOKEN_MINUS:
    case TOKEN_NOT:
        result =
            new_expression(take(parser).kind == TOKEN_NOT ? EXPRESSION_NOT : EXPRESSION_NEGATE);
        result->operands = parse_operand(parser);
        break;
    case TOKEN_OPEN_PAREN:
        take(parser);
        result = parse_expression(parser);
        expect(parser, TOKEN_CLOSE_PAREN);
        break;
    default:
        fail_expecting(parser, "an expression");
    }
    parser->nesting--;
    return result;
}

/* Takes only the operators that bind more tightly than `outer`. */
static struct expression *parse_chain(struct parser *parser, enum precedence outer)
{
    struct expression *first = parse_operand(parser);
    if (PRECEDENCES[parser->token.kind] <= outer)
        return first;

    struct expression *chain = new_expression(EXPRESSION_CHAIN);
    chain->operands = first;
    struct operation **end = &chain->operations;
    while (PRECEDENCES[parser->token.kind] > outer) {
        struct operation *operation = pool_allocate(sizeof *operation);
        operation->position = parser->token.position;
        operation->symbol = take(parser).kind;
        operation->operand = parse_chain(parser, PRECEDENCES[operation->symbol]);
        *end = operation;
        end = &operation->next;
    }
    return chain;
}

static struct expression *parse_expression(struct parser *parser)
{
    return parse_chain(parser, PRECEDENCE_NONE);
}

/* Statements ----------------------------------------------------------------------------------- */

static struct statement *parse_statement(struct parser *parser);

static struct statement *parse_block(struct parser *parser)
{
    int outer_variable_count = parser->variable_count;
    struct statement *first = NULL;
    struct statement **end = &first;

    expect(parser, TOKEN_OPEN_BRACE);
    while (parser->token.kind != TOKEN_CLOSE_BRACE) {
        if (parser->token.kind == TOKEN_END || parser->token.kind == TOKEN_FN)
            fail_expecting(parser, "'}'");
        *end = parse_statement(parser);
        end = &(*end)->next;
    }
    /* The body's own brace is the last to get here. */
    parser->function->closing_brace = take(parser).position;
    parser->variable_count = outer_variable_count;
    return first;
}

static void parse_simple_statement(struct parser *parser, struct statement *statement)
{
    if (take_if(parser, TOKEN_RETURN)) {
        statement->kind = STATEMENT_RETURN;
        statement->value = parse_expression(parser);
    } else if (take_if(parser, TOKEN_LET)) {
        struct token name = expect_name(parser, "the name of a variable");
        expect(parser, TOKEN_ASSIGN);
        statement->kind = STATEMENT_ASSIGN;
        statement->value = parse_expression(parser);
        statement->variable = declare_variable(parser, name);
        statement->declares = true;
    } else if (parser->token.kind == TOKEN_NAME && peek_second(parser) == TOKEN_ASSIGN) {
        statement->kind = STATEMENT_ASSIGN;
        statement->variable = use_variable(parser, take(parser));
        expect(parser, TOKEN_ASSIGN);
        statement->value = parse_expression(parser);
    } else {
        statement->kind = STATEMENT_EXPRESSION;
        statement->value = parse_expression(parser);
    }
    expect(parser, TOKEN_SEMICOLON);
}

static struct statement *parse_statement(struct parser *parser)
{
    struct statement *statement = pool_allocate(sizeof *statement);
    statement->position = parser->token.position;
    nest(parser);
    if (take_if(parser, TOKEN_IF)) {
        statement->kind = STATEMENT_IF;
        statement->value = parse_expression(parser);
        statement->body = parse_block(parser);
        if (take_if(parser, TOKEN_ELSE))
            statement->otherwise =
                parser->token.kind == TOKEN_IF ? parse_statement(parser) : parse_block(parser);
    } else if (take_if(parser, TOKEN_WHILE)) {
        statement->kind = STATEMENT_WHILE;
        statement->value = parse_expression(parser);
        statement->body = parse_block(parser);
    } else {
        parse_simple_statement(parser, statement);
    }
    parser->nesting--;
    return statement;
}

/* Functions ------------------------------------------------------------------------------------ */

static void parse_parameters(struct parser *parser)
{
    expect(parser, TOKEN_OPEN_PAREN);
    if (take_if(parser, TOKEN_CLOSE_PAREN))
        return;
    do {
        struct token name = expect_name(parser, "the name of a parameter");
        if (++parser->function->parameter_count > MAX_PARAMETERS)
            fail_at(name.position, "more than %d parameters", MAX_PARAMETERS);
        parser->function->parameters[parser->function->parameter_count - 1] =
            declare_variable(parser, name);
    } while (take_if(parser, TOKEN_COMMA));
    expect(parser, TOKEN_CLOSE_PAREN);
}

static void parse_function(struct parser *parser)
{
    struct position start = parser->token.position;
    if (!take_if(parser, TOKEN_FN))
        fail_expecting(parser, "'fn'");
    struct token name = expect_name(parser, "the name of a function");
    struct function *function = function_named(parser, name);
    if (function->kind == FUNCTION_BUILTIN)
        fail_at(name.position, "'%s' is the name of a builtin", function->name);
    if (function->kind == FUNCTION_SCRIPT)
        fail_at(name.position, "function '%s' is already defined on line %" PRIu32, function->name,
                function->start.line);

    function->kind = FUNCTION_SCRIPT;
    function->start = start;
    parser->function = function;
    parser->variable_count = 0;
    parse_parameters(parser);
    size_t tokens_before = parser->program->token_count;
    function->body = parse_block(parser);

    /* Only calls from here on are inlined, which rules out recursion. */
    enum { MAX_INLINED_TOKENS = 48 };
    size_t tokens = parser->program->token_count - tokens_before;
    if (function->body && function->body->kind == STATEMENT_RETURN &&
        tokens <= MAX_INLINED_TOKENS && !parser->program->counts_calls)
        function->inlined_tokens = tokens;
}

void parse_program(struct program *program, const struct source *source)
{
    struct parser parser = {.program = program, .lexer = lexer_start(source)};
    parser.uses_end = &parser.uses;
    parser.token = lexer_next(&parser.lexer);
    while (parser.token.kind != TOKEN_END)
        parse_function(&parser);

    for (const struct use *use = parser.uses; use; use = use->next)
        check_use(use);

    program->main = program_function(program, "main", strlen("main"));
    if (program->main->kind == FUNCTION_UNDEFINED)
        fail_at(parser.token.position, "the program has no 'fn main()'");
    if (program->main->parameter_count != 0)
        fail_at(program->main->start, "'main' must have no parameters");
}
