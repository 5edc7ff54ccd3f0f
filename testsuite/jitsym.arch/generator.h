/* One generated function for each kind of unwind rule, on any architecture. */
#ifndef TEST_GENERATOR_H
#define TEST_GENERATOR_H

#include <stddef.h>
#include <stdint.h>

typedef void subject_function(void (*callee)(void), void *second_argument);

enum variant { AS_IT_IS, WITHOUT_ITS_RULE, WITH_VARIABLES, WITH_INFERRED_RULES };

struct subject {
    subject_function *call;
    void *argument; /* the second */
    uint8_t *instructions[64];
    size_t instruction_count;
};

/* Generates and registers the function of this name. */
void generate_subject(struct subject *result, const char *name, enum variant wanted);

/* Loads and registers an object with one function. libjitsym-object has to be preloaded. */
void load_subject(struct subject *result, const char *path);

#endif
