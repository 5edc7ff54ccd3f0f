#include "program.h"

#include "pool.h"

#include <string.h>

enum { FIRST_BUCKET_COUNT = 64 };

bool name_equals(const char *name, const char *text, size_t length)
{
    return strncmp(name, text, length) == 0 && name[length] == '\0';
}

static struct function **bucket_for(const struct program *program, const char *name, size_t length)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)name[i]) * 16777619U;
    return &program->buckets[hash % program->bucket_count];
}

static void insert(struct program *program, struct function *function)
{
    struct function **bucket = bucket_for(program, function->name, strlen(function->name));
    function->next_in_bucket = *bucket;
    *bucket = function;
}

static void grow(struct program *program)
{
    struct function **old_buckets = program->buckets;
    size_t old_count = program->bucket_count;
    program->bucket_count = old_count ? 2 * old_count : FIRST_BUCKET_COUNT;
    program->buckets = pool_allocate(program->bucket_count * sizeof *program->buckets);

    for (size_t i = 0; i < old_count; i++) {
        while (old_buckets[i]) {
            struct function *function = old_buckets[i];
            old_buckets[i] = function->next_in_bucket;
            insert(program, function);
        }
    }
}

struct function *program_function(struct program *program, const char *name, size_t length)
{
    if (program->function_count == program->bucket_count)
        grow(program);

    struct function *function = *bucket_for(program, name, length);
    while (function && !name_equals(function->name, name, length))
        function = function->next_in_bucket;
    if (!function) {
        function = pool_allocate(sizeof *function);
        function->name = pool_copy_string(name, length);
        insert(program, function);
        program->function_count++;
    }
    return function;
}
