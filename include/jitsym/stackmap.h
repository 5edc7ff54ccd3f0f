/* LLVM's stack maps: where live values are at marked places in generated code. Part of
 * libjitsym-object. The rules at the top of <jitsym.h> hold here too, but a map never changes, so
 * any number of threads may read one, and the calls that only read are async-signal-safe.
 * With a `read_register` of your own:
 *
 *     jitsym_stackmap *map;
 *     jitsym_stackmap_parse(section, size, &map);
 *     const jitsym_stackmap_record *record = jitsym_stackmap_find_address(map, return_address, 0);
 *     if (record)
 *         jitsym_stackmap_read(&record->locations[0], read_register, frame, &value, sizeof value);
 *     jitsym_stackmap_free(map);
 *
 * In GDB, the script shows the selected frame's record:
 *
 *     (gdb) jitsym stackmap
 *     record 77: offset 76
 *       location 0: in r14, size 8 = 0xf
 *       location 3: at rbp-56, size 8 = 0x2d
 *
 * "at rbp-56" is the memory at that address, and a bare "rbp-56" is the address itself. A register
 * that a callee did not save may show a stale value. */
#ifndef JITSYM_STACKMAP_H
#define JITSYM_STACKMAP_H

#include <jitsym/object.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A map owns all that comes from it. */
typedef struct jitsym_stackmap jitsym_stackmap;

typedef enum jitsym_location_kind {
    JITSYM_LOCATION_REGISTER = 1,      /* in reg, from bit `value` on */
    JITSYM_LOCATION_DIRECT = 2,        /* it is reg + value */
    JITSYM_LOCATION_INDIRECT = 3,      /* in memory at reg + value */
    JITSYM_LOCATION_CONSTANT = 4,      /* it is `value` */
    JITSYM_LOCATION_LARGE_CONSTANT = 5 /* the same, taken from the table of constants */
} jitsym_location_kind;

/* These two come in arrays, so they will never grow. */
typedef struct jitsym_stackmap_location {
    jitsym_location_kind kind;
    uint16_t size; /* in bytes */
    uint16_t reg;  /* a DWARF number */
    int64_t value;
} jitsym_stackmap_location;

typedef struct jitsym_stackmap_live_out {
    uint16_t reg;
    uint16_t size;
} jitsym_stackmap_live_out;

#define JITSYM_DYNAMIC_STACK_SIZE UINT64_MAX

/* Later releases may add fields at the ends of these two. */
typedef struct jitsym_stackmap_function {
    uint64_t address;
    uint64_t stack_size;
    uint64_t record_count; /* 0 if unknown: in a version 1 map with several functions */
} jitsym_stackmap_function;

typedef struct jitsym_stackmap_record {
    uint64_t id;
    uint64_t address;                         /* the function's plus `offset`; 0 if unknown */
    const jitsym_stackmap_function *function; /* NULL if unknown */
    const jitsym_stackmap_location *locations;
    const jitsym_stackmap_live_out *live_outs;
    uint32_t offset;
    uint16_t location_count;
    uint16_t live_out_count;
    uint16_t flags;
} jitsym_stackmap_record;

/* Parses a loaded `.llvm_stackmaps` section, which may hold several maps of versions 1 to 3. They
 * must fill it exactly. The bytes may be unaligned, and may be freed on return. GDB's `jitsym
 * stackmap` finds the map until it is freed. On failure `*map` is NULL. JITSYM_MAX_OBJECT_SIZE
 * limits `size`. */
JITSYM_API jitsym_status jitsym_stackmap_parse(const void *bytes, size_t size,
                                               jitsym_stackmap **map);

/* The same for the section in an object, given as to jitsym_add_object_with, and relocated here. */
JITSYM_API jitsym_status jitsym_stackmap_from_object(const void *image, size_t size,
                                                     const jitsym_object_options *options,
                                                     jitsym_stackmap **map);

/* Accepts NULL. A listener's callback may call it. */
JITSYM_API void jitsym_stackmap_free(jitsym_stackmap *map);

/* Items in the section's order, counted from 0 through all of its maps; NULL past the last. */
JITSYM_API const jitsym_stackmap_function *jitsym_stackmap_function_at(const jitsym_stackmap *map,
                                                                       size_t index);
JITSYM_API const uint64_t *jitsym_stackmap_constant_at(const jitsym_stackmap *map, size_t index);
JITSYM_API const jitsym_stackmap_record *jitsym_stackmap_record_at(const jitsym_stackmap *map,
                                                                   size_t index);

/* Ids and addresses may repeat: these return match number `nth`, counted from 0 in the section's
 * order, or NULL. The address of a statepoint is the return address of its call. A version 1 map
 * with several functions has no addresses, so search it by id. */
JITSYM_API const jitsym_stackmap_record *jitsym_stackmap_find_id(const jitsym_stackmap *map,
                                                                 uint64_t id, size_t nth);
JITSYM_API const jitsym_stackmap_record *
jitsym_stackmap_find_address(const jitsym_stackmap *map, const void *address, size_t nth);

/* Returns the bytes that register `reg` holds in the frame and stores their number, or returns NULL
 * if the register is not known. */
typedef const void *jitsym_register_reader(void *context, unsigned reg, size_t *size);

/* Stores the location's value in the `size` bytes at `value`, padded with zeros. An indirect
 * location is read from this process's memory, so the frame must be live. Returns
 * JITSYM_ERROR_OUT_OF_RANGE if the value does not fit, and JITSYM_ERROR_UNKNOWN_REGISTER if the
 * reader lacks the register or gives too little of it. */
JITSYM_API jitsym_status jitsym_stackmap_read(const jitsym_stackmap_location *location,
                                              jitsym_register_reader *read_register, void *context,
                                              void *value, size_t size);

/* Writes the map as text, with this machine's register names. Like fprintf, it is a cancellation
 * point and not async-signal-safe. */
JITSYM_API jitsym_status jitsym_stackmap_print(const jitsym_stackmap *map, FILE *file);

#ifdef __cplusplus
}
#endif

#endif
