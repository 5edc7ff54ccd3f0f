#include "registrar/announce/data_starts.h"

#include "registrar/support/word_map.h"

#if JSYM_WITH_EXTRAS

enum { FINE_BLOCK = 16, COARSE_BLOCK = 4096, WIDEST_SEARCHED_FOR_DATA = 1 << 20 };

/* How many start in each block, by its number. */
static struct jsym_word_map fine_blocks, coarse_blocks;

static void count_up(struct jsym_word_map *blocks, uint64_t block)
{
    jsym_word_map_set(blocks, block, jsym_word_map_get(blocks, block) + 1);
}

static void count_down(struct jsym_word_map *blocks, uint64_t block)
{
    uint64_t count = jsym_word_map_remove(blocks, block);

    if (count > 1)
        jsym_word_map_set(blocks, block, count - 1);
    if (!blocks->count)
        jsym_word_map_free(blocks);
}

void jsym_add_data_start(uintptr_t address)
{
    count_up(&fine_blocks, address / FINE_BLOCK);
    count_up(&coarse_blocks, address / COARSE_BLOCK);
}

void jsym_remove_data_start(uintptr_t address)
{
    count_down(&fine_blocks, address / FINE_BLOCK);
    count_down(&coarse_blocks, address / COARSE_BLOCK);
}

bool jsym_may_hold_data(struct jsym_range gap)
{
    if (!fine_blocks.count || gap.start >= gap.end)
        return false;
    if (gap.end - gap.start > WIDEST_SEARCHED_FOR_DATA)
        return true;
    for (uintptr_t at = gap.start, last;; at = last + 1) {
        bool is_near = jsym_word_map_get(&coarse_blocks, at / COARSE_BLOCK);
        if (is_near && jsym_word_map_get(&fine_blocks, at / FINE_BLOCK))
            return true;
        last = at | ((is_near ? FINE_BLOCK : COARSE_BLOCK) - 1);
        if (last >= gap.end - 1)
            return false;
    }
}

#endif
