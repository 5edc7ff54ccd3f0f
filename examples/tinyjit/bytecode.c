#include "bytecode.h"

#include "pool.h"

struct translator {
    struct instruction *code; /* NULL while instructions are only counted */
    int64_t length;
    uint32_t line;
};

/* Returns the instruction's index. */
static int64_t append(struct translator *translator, struct instruction instruction)
{
    instruction.line = translator->line;
    if (translator->code)
        translator->code[translator->length] = instruction;
    return translator->length++;
}

static int64_t put(struct translator *translator, enum opcode opcode, int64_t number)
{
    return append(translator, (struct instruction){.opcode = opcode, .number = number});
}

static void land(struct translator *translator, int64_t jump)
{
    if (translator->code)
        translator->code[jump].number = translator->length;
}

static void translate_expression(struct translator *translator,
                                 const struct expression *expression);

static void translate_operation(struct translator *translator, const struct operation *operation)
{
    if (operation->symbol == TOKEN_AND || operation->symbol == TOKEN_OR) {
        int64_t decided = put(
            translator, operation->symbol == TOKEN_AND ? OP_JUMP_IF_ZERO : OP_JUMP_IF_NOT_ZERO, 0);
        translate_expression(translator, operation->operand);
        land(translator, decided);
        /* Twice, to give 0 or 1. */
        put(translator, OP_NOT, 0);
        put(translator, OP_NOT, 0);
    } else {
        put(translator, OP_PUSH, 0);
        translate_expression(translator, operation->operand);
        append(translator, (struct instruction){.opcode = OP_OPERATE, .operation = operation});
    }
}

static void translate_expression(struct translator *translator, const struct expression *expression)
{
    switch (expression->kind) {
    case EXPRESSION_NUMBER:
        put(translator, OP_CONSTANT, expression->number);
        break;
    case EXPRESSION_VARIABLE:
        put(translator, OP_LOAD, expression->variable->slot);
        break;
    case EXPRESSION_CALLBACK:
        put(translator, OP_CONSTANT, (intptr_t)expression->function);
        break;
    case EXPRESSION_CALL:
        for (const struct expression *each = expression->operands; each; each = each->next) {
            translate_expression(translator, each);
            put(translator, OP_PUSH, 0);
        }
        append(translator, (struct instruction){.opcode = OP_CALL, .callee = expression->function});
        break;
    case EXPRESSION_NEGATE:
    case EXPRESSION_NOT:
        translate_expression(translator, expression->operands);
        put(translator, expression->kind == EXPRESSION_NOT ? OP_NOT : OP_NEGATE, 0);
        break;
    case EXPRESSION_CHAIN:
        translate_expression(translator, expression->operands);
        for (const struct operation *step = expression->operations; step; step = step->next)
            translate_operation(translator, step);
        break;
    }
}

static void translate_statements(struct translator *translator, const struct statement *statement)
{
    for (; statement; statement = statement->next) {
        int64_t start = translator->length;
        int64_t skip, skip_otherwise;

        translator->line = statement->position.line;
        translate_expression(translator, statement->value);
        switch (statement->kind) {
        case STATEMENT_EXPRESSION:
            break;
        case STATEMENT_ASSIGN:
            put(translator, OP_STORE, statement->variable->slot);
            break;
        case STATEMENT_RETURN:
            put(translator, OP_RETURN, 0);
            break;
        case STATEMENT_IF:
            skip = put(translator, OP_JUMP_IF_ZERO, 0);
            translate_statements(translator, statement->body);
            skip_otherwise = put(translator, OP_JUMP, 0);
            land(translator, skip);
            translate_statements(translator, statement->otherwise);
            land(translator, skip_otherwise);
            break;
        case STATEMENT_WHILE:
            skip = put(translator, OP_JUMP_IF_ZERO, 0);
            translate_statements(translator, statement->body);
            put(translator, OP_JUMP, start);
            land(translator, skip);
            break;
        }
    }
}

/* Returns the number of instructions. */
static size_t translate_body(const struct function *function, struct instruction *code)
{
    struct translator translator = {.code = code};

    translate_statements(&translator, function->body);
    translator.line = function->closing_brace.line;
    put(&translator, OP_CONSTANT, 0);
    put(&translator, OP_RETURN, 0);
    return (size_t)translator.length;
}

void translate_function(struct function *function)
{
    struct instruction *code = pool_allocate(translate_body(function, NULL) * sizeof *code);

    function->bytecode_length = translate_body(function, code);
    function->bytecode = code;
}
