#include "registrar/listeners/jitdump_shadow.h"

#include "registrar/core/lock.h"
#include "registrar/core/module.h"
#include "registrar/support/buffer.h"
#include "registrar/support/word_map.h"

#include <sys/mman.h>

#define GIB (UINT64_C(1) << 30)

enum {
    /* A shadow of order n takes 2^n bytes. Its address is aligned enough to hold n as well. */
    SMALLEST_ORDER = 8,
    ORDER_COUNT = 29,
    ORDER_MASK = (1 << SMALLEST_ORDER) - 1,

    REGION_ALIGNMENT = 64 << 10, /* a multiple of every page size */
    USUAL_REGION_SIZE = 32 << 20,
    MAX_REGIONS = 64,
    PROBES_IN_A_WINDOW = 32
};

/* Regions are never unmapped, since the host may have mapped something of its own over one. */
struct region {
    uintptr_t start;
    size_t size;
    size_t used;
    struct jsym_buffer released[ORDER_COUNT]; /* of uintptr_t */
};

static struct jsym_buffer regions;
static struct jsym_word_map shadow_by_code; /* the shadow's address, plus its order */
static uintptr_t latest_hopeless_code;

static struct region *region_at(size_t index)
{
    return (struct region *)regions.bytes + index;
}

static size_t region_count(void)
{
    return JSYM_ITEM_COUNT(regions, struct region);
}

/* `size` is the shadow's, which is more than the function's. */
static bool can_serve(uintptr_t start, size_t region_size, uintptr_t code, size_t size)
{
    uint64_t distance = (uint32_t)(code - start);
    return start < code && distance >= region_size && distance + size <= INT32_MAX;
}

static uintptr_t take_from(struct region *region, unsigned order)
{
    struct jsym_buffer *released = &region->released[order];
    size_t size = (size_t)1 << order;
    uintptr_t shadow = region->start + region->used;

    if (released->length) {
        released->length -= sizeof shadow;
        memcpy(&shadow, released->bytes + released->length, sizeof shadow);
        return shadow;
    }
    if (size > region->size - region->used)
        return 0;
    region->used += size;
    return shadow;
}

static bool reserve_at(uintptr_t start, size_t size)
{
    void *mapped =
        mmap((void *)start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (mapped != MAP_FAILED && mapped != (void *)start)
        munmap(mapped, size);
    return mapped == (void *)start;
}

/* Tries the 2 GiB below `top`. Starts in the middle, which also serves code on either side. */
static uintptr_t reserve_in_window(uintptr_t top, size_t region_size, uintptr_t code, size_t size)
{
    uintptr_t step = (top < 2 * GIB ? top : 2 * GIB) / PROBES_IN_A_WINDOW;

    for (unsigned i = 0; i < PROBES_IN_A_WINDOW; i++) {
        uintptr_t start = top - step * ((i + PROBES_IN_A_WINDOW / 2) % PROBES_IN_A_WINDOW);
        start -= start % REGION_ALIGNMENT;
        if (start && can_serve(start, region_size, code, size) && reserve_at(start, region_size))
            return start;
    }
    return 0;
}

static struct region *add_region(uintptr_t code, size_t size)
{
    size_t region_size = USUAL_REGION_SIZE;
    uintptr_t start = 0;

    if (region_count() == MAX_REGIONS || !jsym_buffer_room(&regions, sizeof(struct region)))
        return NULL;
    while (region_size > code / 8 && region_size > REGION_ALIGNMENT)
        region_size /= 2;
    if (region_size < size)
        region_size = size;
    /* The further windows get past a large reservation that holds the code. */
    for (uint64_t drop = 0; !start && drop < code; drop = drop ? 4 * drop : 4 * GIB)
        start = reserve_in_window(code - drop, region_size, code, size);
    if (!start)
        return NULL;
    jsym_buffer_put(&regions, &(struct region){.start = start, .size = region_size},
                    sizeof(struct region));
    return region_at(region_count() - 1);
}

static uintptr_t find_shadow(uintptr_t code, unsigned order)
{
    size_t size = (size_t)1 << order;

    for (size_t i = 0; i < region_count(); i++) {
        struct region *region = region_at(i);
        uintptr_t shadow =
            can_serve(region->start, region->size, code, size) ? take_from(region, order) : 0;
        if (shadow)
            return shadow;
    }
    /* A search takes many system calls, so do not repeat one that has just failed nearby. */
    if (latest_hopeless_code &&
        latest_hopeless_code / USUAL_REGION_SIZE == code / USUAL_REGION_SIZE)
        return 0;
    struct region *region = add_region(code, size);
    if (!region && size <= REGION_ALIGNMENT)
        latest_hopeless_code = code;
    return region ? take_from(region, order) : 0;
}

uintptr_t jsym_take_shadow(uintptr_t code, size_t size)
{
    unsigned order = SMALLEST_ORDER;

    while ((size_t)1 << order < size)
        order++;
    if (order >= ORDER_COUNT || !jsym_word_map_reserve(&shadow_by_code))
        return 0;
    uintptr_t shadow = find_shadow(code, order);
    if (shadow)
        jsym_word_map_set(&shadow_by_code, code, shadow | order);
    return shadow;
}

void jsym_release_shadow(uintptr_t code)
{
    uintptr_t tagged = jsym_word_map_remove(&shadow_by_code, code);
    uintptr_t shadow = tagged & ~(uintptr_t)ORDER_MASK;

    for (size_t i = 0; shadow && i < region_count(); i++)
        if (shadow - region_at(i)->start < region_at(i)->size)
            jsym_buffer_put(&region_at(i)->released[tagged & ORDER_MASK], &shadow, sizeof shadow);
}

void jsym_release_all_shadows(void)
{
    for (size_t i = 0; i < region_count(); i++) {
        region_at(i)->used = 0;
        for (unsigned order = 0; order < ORDER_COUNT; order++)
            jsym_buffer_free(&region_at(i)->released[order]);
    }
    jsym_word_map_free(&shadow_by_code);
    regions.failed = false;
    latest_hopeless_code = 0;
}

__attribute__((destructor(101))) static void forget_regions_when_unloaded(void)
{
    if (jsym_module_is_unloading() && jsym_lock()) {
        jsym_buffer_free(&regions);
        jsym_unlock();
    }
}
