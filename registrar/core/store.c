#include "registrar/core/store.h"

#include "format/arch.h"
#include "registrar/support/memory.h"

enum {
    PAGE_BYTES = 4064,
    /* A new root needs a full one, so this is enough for more functions than memory can hold. */
    MAX_HEIGHT = 8,
    USUAL_SLOT_BYTES = 1280,
    OUT_OF_LINE = 1023
};

/* A function in a leaf, or a child in an inner page. A child's key is its lowest function's start,
 * so a search for the last key at or below an address ends in the right leaf. */
struct slot {
    uintptr_t key;
    union {
        struct page *child;
        struct {
            uint32_t size;
            unsigned offset : 12; /* of the record in the page */
            unsigned name_length : 10;
            unsigned length : 10; /* OUT_OF_LINE: the page holds a struct record_pointer */
        };
    };
};

_Static_assert(PAGE_BYTES < 1 << 12 && (int)JSYM_MAX_INLINE_RECORD < OUT_OF_LINE,
               "slots hold these");

struct record_pointer {
    const uint8_t *bytes;
    uint32_t length;
    uint32_t name_length;
};

/* It is kept aligned, or LeakSanitizer would miss the pointer and blame the host for a leak. */
enum { POINTER_PADDING = _Alignof(struct record_pointer) - 1 };

/* Slots grow up from the start, and records down from the end. */
struct page {
    uint16_t count;
    uint16_t records_start;
    uint16_t record_bytes; /* without the holes that removals left */
    bool is_leaf;
    union {
        struct slot slots[PAGE_BYTES / sizeof(struct slot)];
        uint8_t bytes[PAGE_BYTES];
    };
};

/* The way from the root to a slot. Level 0 is the leaf. With two parallel arrays here, GCC 12.2 at
 * -O2 loses the stores that the downward loops make. */
struct path {
    struct {
        struct page *page;
        unsigned index;
    } at[MAX_HEIGHT];
};

static struct {
    struct page *root;
    unsigned height;
    size_t count;
    uintptr_t latest_key;
    const struct page *latest_leaf;
    uintptr_t highest_end; /* no function has ever reached past it */
    struct page *spare[MAX_HEIGHT + 1];
    unsigned spare_count;
} store;

/* Pages ---------------------------------------------------------------------------------------- */

static size_t payload_length(const struct page *page, const struct slot *slot)
{
    if (!page->is_leaf)
        return 0;
    return slot->length == OUT_OF_LINE ? sizeof(struct record_pointer) + POINTER_PADDING
                                       : slot->length;
}

static size_t bytes_used(const struct page *page)
{
    return page->count * sizeof(struct slot) + page->record_bytes;
}

static void clear_page(struct page *page, bool is_leaf)
{
    page->count = 0;
    page->records_start = PAGE_BYTES;
    page->record_bytes = 0;
    page->is_leaf = is_leaf;
}

static struct page *take_page(bool is_leaf)
{
    struct page *page = store.spare[--store.spare_count];
    clear_page(page, is_leaf);
    return page;
}

/* The page must have the room in one piece. */
static void place_slot(struct page *page, unsigned index, struct slot slot, const void *payload)
{
    size_t length = payload_length(page, &slot);

    if (length) {
        page->records_start -= length;
        page->record_bytes += length;
        slot.offset = page->records_start;
        if (slot.length == OUT_OF_LINE) {
            slot.offset = (slot.offset + POINTER_PADDING) & ~POINTER_PADDING;
            length -= POINTER_PADDING;
        }
        memcpy(page->bytes + slot.offset, payload, length);
    }
    if (index < page->count)
        memmove(&page->slots[index + 1], &page->slots[index], (page->count - index) * sizeof slot);
    page->slots[index] = slot;
    page->count++;
}

static void append_slots(struct page *to, const struct page *from, unsigned first, unsigned end)
{
    for (unsigned i = first; i < end; i++)
        place_slot(to, to->count, from->slots[i],
                   from->bytes + (from->is_leaf ? from->slots[i].offset : 0));
}

/* Keeps the first `count` slots, and closes the holes between their records. */
static void repack(struct page *page, unsigned count)
{
    struct page old = *page;
    clear_page(page, old.is_leaf);
    append_slots(page, &old, 0, count);
}

static void make_contiguous_room(struct page *page, size_t length)
{
    if (page->count * sizeof(struct slot) + length > page->records_start)
        repack(page, page->count);
}

static void drop_slot(struct page *page, unsigned index)
{
    page->record_bytes -= payload_length(page, &page->slots[index]);
    page->count--;
    memmove(&page->slots[index], &page->slots[index + 1],
            (page->count - index) * sizeof(struct slot));
}

static const struct slot *slot_at(const struct path *path)
{
    return &path->at[0].page->slots[path->at[0].index];
}

static void read_function(const struct path *path, jitsym_function *function)
{
    const struct page *leaf = path->at[0].page;
    const struct slot *slot = slot_at(path);
    struct record_pointer record = {leaf->bytes + slot->offset, slot->length, slot->name_length};

    if (slot->length == OUT_OF_LINE)
        memcpy(&record, leaf->bytes + slot->offset, sizeof record);
    jsym_function_init(function, slot->key, slot->size, record.bytes, record.length,
                       record.name_length);
}

/* Searching ------------------------------------------------------------------------------------ */

/* The last slot whose key is at most `key`, or else the first. */
static unsigned floor_index(const struct page *page, uintptr_t key)
{
    unsigned low = 0;
    unsigned count = page->count;

    if (page->slots[count - 1].key <= key) /* most JITs fill their memory upwards */
        return count - 1;
    while (count > 1) {
        unsigned half = count / 2;
        low += page->slots[low + half].key <= key ? half : 0;
        count -= half;
    }
    return low;
}

static void descend(uintptr_t key, struct path *path)
{
    struct page *page = store.root;

    for (unsigned level = store.height - 1; level; level--) {
        path->at[level].page = page;
        path->at[level].index = floor_index(page, key);
        page = page->slots[path->at[level].index].child;
    }
    /* In a large store the leaf is rarely cached, and its search would wait for line after line. */
    if (store.height > 2 && page != store.latest_leaf)
        for (size_t line = 0; line < USUAL_SLOT_BYTES; line += JSYM_CACHE_LINE)
            __builtin_prefetch((const char *)page + line);
    store.latest_leaf = page;
    path->at[0].page = page;
    path->at[0].index = floor_index(page, key);
}

static inline bool step_forward(struct path *path)
{
    unsigned level = 0;

    while (++path->at[level].index == path->at[level].page->count)
        if (++level == store.height)
            return false;
    for (; level; level--) {
        path->at[level - 1].page = path->at[level].page->slots[path->at[level].index].child;
        path->at[level - 1].index = 0;
    }
    return true;
}

/* Leads to the lowest function that ends above `address`. */
static bool seek(uintptr_t address, struct path *path)
{
    if (!store.root)
        return false;
    descend(address, path);
    return slot_at(path)->key + slot_at(path)->size > address || step_forward(path);
}

bool jsym_store_first(uintptr_t start, uintptr_t end, jitsym_function *function)
{
    struct path path;

    if (start >= store.highest_end || !seek(start, &path) || slot_at(&path)->key >= end)
        return false;
    read_function(&path, function);
    return true;
}

void jsym_store_for_each(uintptr_t start, uintptr_t end, jitsym_function_visitor *visit,
                         void *context)
{
    struct path path;
    jitsym_function function;

    for (bool more = seek(start, &path); more && slot_at(&path)->key < end;
         more = step_forward(&path)) {
        read_function(&path, &function);
        visit(context, &function);
    }
}

size_t jsym_store_read(uintptr_t start, uintptr_t end, jitsym_function *functions, size_t most)
{
    struct path path;
    size_t count = 0;

    for (bool more = seek(start, &path); more && count < most && slot_at(&path)->key < end;
         more = step_forward(&path))
        read_function(&path, &functions[count++]);
    return count;
}

size_t jsym_store_count(void)
{
    return store.count;
}

/* Changing ------------------------------------------------------------------------------------- */

bool jsym_store_reserve(void)
{
    while (store.spare_count <= store.height) {
        struct page *page = store.height < MAX_HEIGHT ? jsym_malloc(sizeof *page) : NULL;
        if (!page)
            return false;
        store.spare[store.spare_count++] = page;
    }
    return true;
}

void jsym_store_trim(void)
{
    while (!store.root && store.spare_count)
        jsym_free(store.spare[--store.spare_count]);
}

/* Copies the lowest key of the path's page at `level` into the pages above. */
static void refresh_keys(const struct path *path, unsigned level)
{
    for (; level + 1 < store.height; level++)
        path->at[level + 1].page->slots[path->at[level + 1].index].key =
            path->at[level].page->slots[0].key;
}

/* Where to split a full page that is to get a slot at `index`. When a JIT fills its memory in
 * order, splitting at the new slot leaves full pages behind. */
static unsigned split_point(const struct page *page, unsigned index)
{
    unsigned middle = 0;

    if (index == page->count || page->slots[index].key == store.latest_key ||
        (index && page->slots[index - 1].key == store.latest_key))
        return index;
    for (size_t bytes = 0; bytes < bytes_used(page) / 2; middle++)
        bytes += sizeof(struct slot) + payload_length(page, &page->slots[middle]);
    return middle;
}

static void insert_slot(struct path *path, unsigned index, struct slot slot, const void *payload)
{
    for (unsigned level = 0;; level++) {
        struct page *page = path->at[level].page;
        struct page *right = NULL;
        struct page *target = page;
        size_t length = sizeof slot + payload_length(page, &slot);

        if (bytes_used(page) + length > PAGE_BYTES) {
            unsigned split = split_point(page, index);
            right = take_page(page->is_leaf);
            if (split < page->count) {
                append_slots(right, page, split, page->count);
                repack(page, split);
            }
            if (index > split || bytes_used(page) + length > PAGE_BYTES) {
                target = right;
                index -= split;
            }
        }
        make_contiguous_room(target, length);
        place_slot(target, index, slot, payload);
        if (!index)
            refresh_keys(path, level);
        if (!right)
            return;

        if (level + 1 == store.height) {
            store.root = path->at[store.height].page = take_page(false);
            path->at[store.height++].index = 0;
            place_slot(store.root, 0, (struct slot){page->slots[0].key, {.child = page}}, NULL);
        }
        slot = (struct slot){right->slots[0].key, {.child = right}};
        index = path->at[level + 1].index + 1;
    }
}

void jsym_store_insert(const jitsym_function *function)
{
    struct record_pointer record = {function->record, function->record_length,
                                    function->name_length};
    bool is_out_of_line = record.length > JSYM_MAX_INLINE_RECORD;
    struct slot slot = {.key = function->start,
                        .size = function->size,
                        .length = is_out_of_line ? OUT_OF_LINE : record.length,
                        .name_length = is_out_of_line ? 0 : record.name_length};
    const void *payload = is_out_of_line ? (const void *)&record : record.bytes;

    if (!store.root) {
        store.root = take_page(true);
        store.height = 1;
        place_slot(store.root, 0, slot, payload);
    } else {
        struct path path;
        descend(slot.key, &path);
        insert_slot(&path, path.at[0].index + (slot_at(&path)->key < slot.key), slot, payload);
    }
    store.latest_key = slot.key;
    if (jsym_function_end(function) > store.highest_end)
        store.highest_end = jsym_function_end(function);
    store.count++;
}

/* Joins the children at `left` and `left + 1` in the first, if they leave room to spare. */
static bool join_children(struct page *parent, unsigned left)
{
    struct page *into = parent->slots[left].child;
    struct page *from = parent->slots[left + 1].child;

    if (bytes_used(into) + bytes_used(from) > PAGE_BYTES * 7 / 8)
        return false;
    make_contiguous_room(into, bytes_used(from));
    append_slots(into, from, 0, from->count);
    return true;
}

void jsym_store_remove(uintptr_t start)
{
    struct path path;

    descend(start, &path);
    store.count--;
    for (unsigned level = 0;; level++) {
        struct page *page = path.at[level].page;
        drop_slot(page, path.at[level].index);
        if (page->count && !path.at[level].index)
            refresh_keys(&path, level);
        if (level + 1 == store.height || bytes_used(page) > PAGE_BYTES * 3 / 8)
            break;

        /* The parent loses the slot of an empty page, or of one that was joined to its left. */
        struct page *parent = path.at[level + 1].page;
        unsigned *index = &path.at[level + 1].index;
        if (page->count && !(*index && join_children(parent, *index - 1))) {
            if (*index + 1 == parent->count || !join_children(parent, *index))
                break;
            ++*index;
        }
        jsym_free(parent->slots[*index].child);
    }

    while (store.root && store.root->count <= !store.root->is_leaf) {
        struct page *old = store.root;
        store.root = old->count ? old->slots[0].child : NULL;
        store.height = store.root ? store.height - 1 : 0;
        jsym_free(old);
    }
}
