/* symbol-table: __jitSymbolTable, for a sampler that stops the process and reads its memory.
 *
 * An entry is three words, so no change to one in place can be safe at every instruction. There are
 * therefore two copies of the table. A change is made to the back one, one store publishes that,
 * and the change is repeated in the other. A reader must start from the pointer at each stop. */
#include "registrar/core/module.h"
#include "registrar/core/peers.h"
#include "registrar/listeners/outputs.h"
#include "registrar/support/memory.h"
#include "registrar/support/word_map.h"

#include <stdatomic.h>
#include <string.h>

struct entry {
    const char *name;
    const void *start;
    intptr_t size;
};

struct symbol_table {
    struct symbol_table *next; /* that of another copy of the library */
    struct entry *entries;     /* unsorted */
    uint32_t count;
    uint32_t capacity;
};

/* NULL while there are no functions. */
JITSYM_API struct symbol_table *_Atomic __jitSymbolTable;

enum { FEWEST_SYMBOLS = 16 };

static struct symbol_table copies[2];
static struct symbol_table *front = &copies[0];
static struct symbol_table *back = &copies[1];
static struct jsym_word_map number_by_code; /* an entry's index, plus 1 */
static char *reserved_name;

/* Puts `table` in the place of the front one. Either may be missing from the chain. */
static void publish_table(struct symbol_table *table)
{
    bool has_threads = jsym_lock_peers_if_threaded();
    struct symbol_table *before = NULL;
    struct symbol_table *old = __jitSymbolTable;

    for (; old && old != front; old = old->next)
        before = old;
    struct symbol_table *rest = old ? old->next : NULL;
    if (table)
        table->next = rest;
    atomic_signal_fence(memory_order_seq_cst);
    if (before)
        before->next = table ? table : rest;
    else
        atomic_store_explicit(&__jitSymbolTable, table ? table : rest, memory_order_release);
    if (has_threads)
        jsym_unlock_peers();
}

__attribute__((destructor(101))) static void leave_chain_of_tables(void)
{
    if (jsym_module_can_be_unloaded() && jsym_lock()) {
        publish_table(NULL);
        jsym_unlock();
    }
}

static void swap_copies(void)
{
    struct symbol_table *changed = back;

    publish_table(changed->count ? changed : NULL);
    back = front;
    front = changed;
    /* The other copy must not change before it is at the back. */
    atomic_signal_fence(memory_order_seq_cst);
}

static void change_both(uint32_t index, struct entry entry, uint32_t count)
{
    back->entries[index] = entry;
    back->count = count;
    swap_copies();
    back->entries[index] = entry;
    back->count = count;
}

static bool make_room_at_back(void)
{
    if (back->count < back->capacity)
        return true;

    uint32_t capacity = back->capacity ? 2 * back->capacity : FEWEST_SYMBOLS;
    struct entry *entries =
        capacity ? jsym_realloc(back->entries, capacity * sizeof *entries) : NULL;
    if (!entries)
        return false;
    back->entries = entries;
    back->capacity = capacity;
    return true;
}

static jitsym_status symbol_table_reserve(void *context, const jitsym_function *function)
{
    const char *name = jitsym_function_name(function);
    size_t name_size = strlen(name) + 1;

    (void)context;
    jsym_free(reserved_name);
    reserved_name = jsym_malloc(name_size);
    if (!reserved_name || !jsym_word_map_reserve(&number_by_code) || !make_room_at_back())
        return JITSYM_ERROR_NO_MEMORY;
    memcpy(reserved_name, name, name_size);
    if (front->count == front->capacity)
        swap_copies();
    return make_room_at_back() ? JITSYM_OK : JITSYM_ERROR_NO_MEMORY;
}

static void symbol_table_emitted(void *context, const jitsym_function *function)
{
    struct entry entry = {reserved_name, jitsym_function_code(function),
                          (intptr_t)jitsym_function_size(function)};

    (void)context;
    reserved_name = NULL;
    change_both(front->count, entry, front->count + 1);
    jsym_word_map_set(&number_by_code, (uintptr_t)entry.start, front->count);
}

static uint32_t take_index(const void *code)
{
    return (uint32_t)jsym_word_map_remove(&number_by_code, (uintptr_t)code) - 1;
}

static void symbol_table_moved(void *context, const jitsym_function *function, const void *from)
{
    uint32_t index = take_index(from);
    struct entry entry = front->entries[index];

    (void)context;
    entry.start = jitsym_function_code(function);
    change_both(index, entry, front->count);
    jsym_word_map_set(&number_by_code, (uintptr_t)entry.start, index + 1);
}

static void symbol_table_freed(void *context, const jitsym_function *function)
{
    uint32_t index = take_index(jitsym_function_code(function));
    const char *name = front->entries[index].name;
    struct entry last = front->entries[front->count - 1];

    (void)context;
    change_both(index, last, front->count - 1);
    if (index < front->count)
        jsym_word_map_set(&number_by_code, (uintptr_t)last.start, index + 1);
    jsym_free((char *)name);
}

static void free_all(void *context)
{
    (void)context;
    publish_table(NULL);
    for (uint32_t i = 0; i < front->count; i++)
        jsym_free((char *)front->entries[i].name);
    jsym_free(front->entries);
    jsym_free(back->entries);
    *front = *back = (struct symbol_table){0};
    jsym_word_map_free(&number_by_code);
}

static void symbol_table_settled(void *context)
{
    jsym_free(reserved_name);
    reserved_name = NULL;
    if (!front->count)
        free_all(context);
}

static jitsym_status open_symbol_table(jitsym_listener *listener)
{
    listener->reserve = symbol_table_reserve;
    listener->emitted = symbol_table_emitted;
    listener->moved = symbol_table_moved;
    listener->freed = symbol_table_freed;
    listener->settled = symbol_table_settled;
    return JITSYM_OK;
}

const struct jsym_output jsym_symbol_table_output = {
    .open = open_symbol_table, .close = free_all, .never_cancels = true};
