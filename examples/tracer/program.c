/* What a compiler would make of program.src. */
#include "program.h"

enum { SQUARE, REPORT };

const struct function functions[] = {
    [SQUARE] = {.name = "square", .line = 3, .start = 26, .parameter = "x", .slot = X},
    [REPORT] = {.name = "report", .line = 7, .start = 28, .parameter = "value", .slot = VALUE},
};

const tagged initial_slots[SLOT_COUNT] = {
    [MINUS_100] = TAG(-100), [MINUS_2] = TAG(-2), [ONE] = TAG(1),
    [TWO] = TAG(2),          [THREE] = TAG(3),    [LIMIT] = TAG(26),
};

const struct instruction program[PROGRAM_SIZE] = {
    [0] = {12, OP_MOVE, TOTAL, MINUS_100, 0},
    [1] = {13, OP_MOVE, I, MINUS_2, 0},
    [2] = {14, OP_LOOP, 0, 0, 0},
    [3] = {14, OP_IF_LESS, 7, I, THREE},
    [4] = {15, OP_ADD, TOTAL, TOTAL, I},
    [5] = {16, OP_ADD, I, I, ONE},
    [6] = {17, OP_JUMP, 2, 0, 0},
    [7] = {17, OP_LABEL, 0, 0, 0},
    [8] = {18, OP_MULTIPLY, TOTAL, TOTAL, TWO},
    [9] = {19, OP_LOOP, 0, 0, 0},
    [10] = {19, OP_IF_LESS, 23, I, LIMIT},
    [11] = {20, OP_IF_AND, 15, I, ONE},
    [12] = {21, OP_CALL, SQUARE, I, 0},
    [13] = {21, OP_ADD, TOTAL, TOTAL, RESULT},
    [14] = {21, OP_JUMP, 21, 0, 0},
    [15] = {22, OP_LABEL, 0, 0, 0},
    [16] = {23, OP_IF_AND, 19, I, TWO},
    [17] = {24, OP_ADD, TOTAL, TOTAL, I},
    [18] = {24, OP_JUMP, 21, 0, 0},
    [19] = {25, OP_LABEL, 0, 0, 0},
    [20] = {26, OP_CALL, REPORT, TOTAL, 0},
    [21] = {29, OP_ADD, I, I, ONE},
    [22] = {30, OP_JUMP, 9, 0, 0},
    [23] = {30, OP_LABEL, 0, 0, 0},
    [24] = {31, OP_CALL, REPORT, TOTAL, 0},
    [25] = {32, OP_HALT, 0, 0, 0},

    [26] = {4, OP_MULTIPLY, RESULT, X, X},
    [27] = {4, OP_RETURN, 0, 0, 0},

    [28] = {8, OP_PRINT, 0, VALUE, 0},
    [29] = {9, OP_RETURN, 0, 0, 0},
};
