#include "compiler.h"

#include "backend.h"

#include <jitsym.h>
#include <stdio.h>

/* Descriptions --------------------------------------------------------------------------------- */

static struct emitter begin_code(struct code_arena *arena, const char *name)
{
    return (struct emitter){
        .arena = arena, .start = arena->next, .description = jitsym_begin(name)};
}

static void describe_position(struct compiler *compiler, struct position position)
{
    struct emitter *emitter = compiler->emitter;
    compiler->position = position;
    jitsym_line(emitter->description, current_offset(emitter), position.path, position.line,
                position.column);
}

static void enter_scope(struct compiler *compiler, jitsym_scope scope)
{
    compiler->scope = scope;
    jitsym_enter_scope(compiler->emitter->description, current_offset(compiler->emitter), scope);
}

/* They have just been put into their slots. */
static void describe_parameters(struct compiler *compiler, const struct function *function)
{
    for (int i = 0; i < function->parameter_count; i++) {
        jitsym_variable parameter =
            jitsym_parameter(compiler->emitter->description, compiler->scope,
                             function->parameters[i]->name, compiler->integer);
        describe_slot(compiler->emitter, parameter, compiler->first_slot + i);
    }
}

static void describe_local(struct compiler *compiler, const struct variable *variable)
{
    jitsym_variable local = jitsym_local(compiler->emitter->description, compiler->scope,
                                         variable->name, compiler->integer);
    describe_slot(compiler->emitter, local, variable->slot);
}

/* Code runs just as well without its description, so a failure here is only a warning. */
static void commit_code(struct emitter *emitter, const char *name)
{
    __builtin___clear_cache((char *)emitter->start, (char *)emitter->arena->next);
    jitsym_status status =
        jitsym_commit(emitter->description, emitter->start, current_offset(emitter));
    if (status != JITSYM_OK)
        fprintf(stderr, "tiny: debuggers will not see '%s': %s\n", name, jitsym_strerror(status));
}

/* Expressions: each leaves its value in the accumulator ---------------------------------------- */

static void compile_expression(struct compiler *compiler, const struct expression *expression);

static void compile_operation(struct compiler *compiler, const struct operation *operation)
{
    struct emitter *emitter = compiler->emitter;
    if (operation->symbol == TOKEN_AND || operation->symbol == TOKEN_OR) {
        uint32_t decided =
            emit_jump(emitter, operation->symbol == TOKEN_AND ? JUMP_IF_ZERO : JUMP_IF_NOT_ZERO);
        compile_expression(compiler, operation->operand);
        set_jump_target(emitter, decided, current_offset(emitter));
        /* Twice, to give 0 or 1. */
        emit_not(emitter);
        emit_not(emitter);
    } else {
        emit_push(emitter);
        compile_expression(compiler, operation->operand);
        emit_operation(emitter, operation);
    }
}

static void compile_call(struct compiler *compiler, const struct expression *call)
{
    for (const struct expression *argument = call->operands; argument; argument = argument->next) {
        compile_expression(compiler, argument);
        emit_push(compiler->emitter);
    }
    emit_call(compiler->emitter, call->function, compiler->compile_stub);
}

/* The callee starts with a return statement. */
static void compile_inlined_call(struct compiler *compiler, const struct expression *call)
{
    jitsym_builder *description = compiler->emitter->description;
    const struct function *callee = call->function;
    struct compiler outer = *compiler;
    int slot = outer.first_slot + call->first_slot;

    for (const struct expression *argument = call->operands; argument; argument = argument->next) {
        compile_expression(compiler, argument);
        emit_store(compiler->emitter, slot++);
    }
    jitsym_scope scope =
        jitsym_inlined_call(description, outer.scope, callee->name, call->position.path,
                            call->position.line, call->position.column);
    jitsym_inlined_declared_at(description, scope, callee->start.path, callee->start.line);
    enter_scope(compiler, scope);
    compiler->first_slot += call->first_slot;
    describe_parameters(compiler, callee);
    describe_position(compiler, callee->body->position);
    compile_expression(compiler, callee->body->value);

    compiler->first_slot = outer.first_slot;
    enter_scope(compiler, outer.scope);
    describe_position(compiler, outer.position);
}

static void compile_expression(struct compiler *compiler, const struct expression *expression)
{
    struct emitter *emitter = compiler->emitter;
    switch (expression->kind) {
    case EXPRESSION_NUMBER:
        emit_constant(emitter, expression->number);
        break;
    case EXPRESSION_VARIABLE:
        emit_load(emitter, compiler->first_slot + expression->variable->slot);
        break;
    case EXPRESSION_CALLBACK:
        emit_constant(emitter, (intptr_t)expression->function);
        break;
    case EXPRESSION_CALL:
        if (expression->is_inlined)
            compile_inlined_call(compiler, expression);
        else
            compile_call(compiler, expression);
        break;
    case EXPRESSION_NEGATE:
        compile_expression(compiler, expression->operands);
        emit_negate(emitter);
        break;
    case EXPRESSION_NOT:
        compile_expression(compiler, expression->operands);
        emit_not(emitter);
        break;
    case EXPRESSION_CHAIN:
        compile_expression(compiler, expression->operands);
        for (const struct operation *step = expression->operations; step; step = step->next)
            compile_operation(compiler, step);
        break;
    }
}

/* Statements ----------------------------------------------------------------------------------- */

static void compile_block(struct compiler *compiler, const struct statement *first);

static bool ends_in_return(const struct statement *statement)
{
    while (statement && statement->next)
        statement = statement->next;
    return statement && statement->kind == STATEMENT_RETURN;
}

/* The condition is in the accumulator. */
static void compile_branches(struct compiler *compiler, const struct statement *statement)
{
    struct emitter *emitter = compiler->emitter;
    uint32_t skip = emit_jump(emitter, JUMP_IF_ZERO);
    compile_block(compiler, statement->body);
    if (statement->otherwise) {
        uint32_t skip_otherwise = emit_jump(emitter, JUMP_ALWAYS);
        set_jump_target(emitter, skip, current_offset(emitter));
        compile_block(compiler, statement->otherwise);
        skip = skip_otherwise;
    }
    set_jump_target(emitter, skip, current_offset(emitter));
}

/* The condition is in the accumulator, and its code starts at `condition_offset`. */
static void compile_loop(struct compiler *compiler, const struct statement *statement,
                         uint32_t condition_offset)
{
    struct emitter *emitter = compiler->emitter;
    uint32_t leave = emit_jump(emitter, JUMP_IF_ZERO);
    compile_block(compiler, statement->body);
    set_jump_target(emitter, emit_jump(emitter, JUMP_ALWAYS), condition_offset);
    set_jump_target(emitter, leave, current_offset(emitter));
}

static void compile_statement(struct compiler *compiler, const struct statement *statement)
{
    struct emitter *emitter = compiler->emitter;
    uint32_t start_offset = current_offset(emitter);
    describe_position(compiler, statement->position);
    compile_expression(compiler, statement->value);
    switch (statement->kind) {
    case STATEMENT_EXPRESSION:
        break;
    case STATEMENT_ASSIGN:
        emit_store(emitter, statement->variable->slot);
        if (statement->declares)
            describe_local(compiler, statement->variable);
        break;
    case STATEMENT_RETURN:
        emit_return(emitter);
        break;
    case STATEMENT_IF:
        compile_branches(compiler, statement);
        break;
    case STATEMENT_WHILE:
        compile_loop(compiler, statement, start_offset);
        break;
    }
}

static void compile_statements(struct compiler *compiler, const struct statement *first)
{
    for (const struct statement *statement = first; statement; statement = statement->next)
        compile_statement(compiler, statement);
}

static void compile_block(struct compiler *compiler, const struct statement *first)
{
    jitsym_scope outer = compiler->scope;

    /* Deeper blocks share a scope, which leaves room for inlined calls under jitsym's limit. */
    if (++compiler->block_depth <= JITSYM_MAX_NESTING / 2)
        enter_scope(compiler, jitsym_block(compiler->emitter->description, outer));
    compile_statements(compiler, first);
    compiler->block_depth--;
    enter_scope(compiler, outer);
}

/* Functions ------------------------------------------------------------------------------------ */

void compile_function(struct compiler *compiler, struct function *function)
{
    struct emitter emitter = begin_code(&compiler->arena, function->name);
    compiler->emitter = &emitter;
    compiler->scope = JITSYM_FUNCTION_SCOPE;
    /* Set early, so that recursive calls are direct. */
    function->entry = (uintptr_t)emitter.start;

    /* The prologue has a row of its own, because GDB puts `break name` on the second row. */
    jitsym_declared_at(emitter.description, function->start.path, function->start.line);
    describe_position(compiler, function->start);
    emit_prologue(&emitter, function, compiler->stack_limit);
    describe_parameters(compiler, function);
    jitsym_returns(emitter.description, compiler->integer);
    if (compiler->counts_calls)
        emit_count_call(&emitter);

    compile_statements(compiler, function->body);
    if (!ends_in_return(function->body)) {
        describe_position(compiler, function->closing_brace);
        emit_constant(&emitter, 0);
        emit_return(&emitter);
    }
    commit_code(&emitter, function->name);
    compiler->emitter = NULL;
}

void compiler_start(struct compiler *compiler, const struct program *program, uintptr_t stack_limit)
{
    compiler->arena = code_arena_create(backend_arena_capacity(program->token_count));
    compiler->stack_limit = stack_limit;
    compiler->counts_calls = program->counts_calls;
    compiler->types = jitsym_types_create();
    compiler->integer = jitsym_signed_type(compiler->types, "integer", sizeof(int64_t));
    compiler->block_depth = compiler->first_slot = 0;

    /* The stub has no source, but a backtrace from the compiler needs its rules. */
    const char *name = "tiny_compile_stub";
    struct emitter emitter = begin_code(&compiler->arena, name);
    emit_compile_stub(&emitter);
    commit_code(&emitter, name);
    compiler->compile_stub = (uintptr_t)emitter.start;
}

void compiler_stop(struct compiler *compiler)
{
    code_arena_destroy(&compiler->arena);
    jitsym_types_release(compiler->types);
}
