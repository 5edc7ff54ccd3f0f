/* A B+ tree that is valid after every single store. An insertion copies the path to its leaf and
 * then swaps the root. A removal must not allocate, so it only clears a link in place; searches
 * pass over such holes, and the next copy of the node leaves them out. */
#include "registrar/lookup/index.h"

#include "format/arch.h"
#include "registrar/support/memory.h"

enum {
    FANOUT = 32,
    /* A new tree has about one node for 27 keys. With one for this many, it is built again. */
    SPARSE = 3
};

/* Only `links` change once readers can see the node, and only to NULL. */
struct node {
    struct jsym_garbage garbage;
    uint32_t count;
    uint32_t level;         /* 0: the links lead to values, not nodes */
    uintptr_t keys[FANOUT]; /* each at or below all under its link, and above all before it */
    struct jsym_garbage *_Atomic links[FANOUT];
};

struct index_slot {
    uintptr_t key;
    struct jsym_garbage *link;
};

static struct node *_Atomic root;
static size_t key_count, node_count;
static struct jsym_garbage *spares;
static unsigned spare_count;

/* Searching ------------------------------------------------------------------------------------ */

static unsigned keys_up_to(const struct node *node, uintptr_t address)
{
    unsigned low = 0;

    for (unsigned count = node->count; count > 1; count -= count / 2)
        low += node->keys[low + count / 2] <= address ? count / 2 : 0;
    return low + (node->keys[low] <= address);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static const struct jsym_garbage *floor_under(const struct node *node, uintptr_t address)
{
    for (unsigned i = keys_up_to(node, address); i--;) {
        const struct jsym_garbage *link = node->links[i];
        /* A node near the leaves is rarely cached, so ask for all of its lines at once. */
        if (link && (node->level == 1 || node->level == 2))
            for (size_t line = 0; line < sizeof *node; line += JSYM_CACHE_LINE)
                __builtin_prefetch((const char *)link + line);
        if (link && node->level)
            link = floor_under((const struct node *)link, address);
        if (link)
            return link;
    }
    return NULL;
}

const struct jsym_garbage *jsym_index_floor(uintptr_t address)
{
    const struct node *top = root;
    return top ? floor_under(top, address) : NULL;
}

/* Nodes ---------------------------------------------------------------------------------------- */

/* Two for each level, and a new root. */
static unsigned spares_for(const struct node *top)
{
    return top ? 2 * (top->level + 1) + 1 : 1;
}

static void add_spare(struct jsym_garbage *node)
{
    node->next = spares;
    spares = node;
    spare_count++;
}

static struct node *take_spare(void)
{
    struct jsym_garbage *node = spares;

    spares = node->next;
    spare_count--;
    return (struct node *)node;
}

static bool reserve_nodes_for(const struct node *top)
{
    while (spare_count < spares_for(top)) {
        struct node *node = jsym_malloc(sizeof *node);
        if (!node)
            return false;
        add_spare(&node->garbage);
    }
    return true;
}

static void dispose_of_node(struct jsym_garbage *node)
{
    if (spare_count < spares_for(root))
        add_spare(node);
    else
        jsym_free(node);
}

static struct index_slot make_node(unsigned level, const struct index_slot *slots, unsigned count)
{
    struct node *node = take_spare();

    node->garbage.dispose = dispose_of_node;
    node->count = count;
    node->level = level;
    for (unsigned i = 0; i < count; i++) {
        node->keys[i] = slots[i].key;
        atomic_store_explicit(&node->links[i], slots[i].link, memory_order_relaxed);
    }
    node_count++;
    return (struct index_slot){slots[0].key, &node->garbage};
}

static void retire_node(struct node *node)
{
    node_count--;
    jsym_retire(&node->garbage);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static void retire_tree(struct node *node, bool with_values)
{
    if (!node)
        return;
    for (unsigned i = 0; i < node->count; i++) {
        if (node->level)
            retire_tree((struct node *)node->links[i], with_values);
        else if (with_values && node->links[i])
            jsym_retire(node->links[i]);
    }
    retire_node(node);
}

/* Changing ------------------------------------------------------------------------------------- */

/* Makes the one or two nodes that take the place of `node`, and returns how many. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static unsigned copy_with(struct node *node, struct index_slot added, struct index_slot *copies)
{
    struct index_slot slots[FANOUT + 1];
    unsigned count = 0;
    unsigned place = 0;

    for (unsigned i = 0; i < node->count; i++) {
        slots[count] = (struct index_slot){node->keys[i], node->links[i]};
        if (slots[count].link)
            place += slots[count++].key <= added.key;
    }

    struct index_slot children[2] = {added};
    unsigned new_slots = 1;
    if (node->level && count) {
        place -= place > 0;
        new_slots = copy_with((struct node *)slots[place].link, added, children) - 1;
        slots[place++] = children[0];
        children[0] = children[1];
    }
    if (new_slots) {
        for (unsigned i = count++; i > place; i--)
            slots[i] = slots[i - 1];
        slots[place] = children[0];
    }

    unsigned first = count;
    if (count > FANOUT) /* most JITs fill their memory upwards, and never come back to the first */
        first = place == FANOUT ? FANOUT * 7 / 8 : count / 2;
    copies[0] = make_node(node->level, slots, first);
    if (first < count)
        copies[1] = make_node(node->level, slots + first, count - first);
    retire_node(node);
    return first < count ? 2 : 1;
}

static struct node *tree_with(struct node *top, struct index_slot added)
{
    struct index_slot copies[2];

    if (!top)
        return (struct node *)make_node(0, &added, 1).link;
    if (copy_with(top, added, copies) == 2)
        copies[0] = make_node(top->level + 1, copies, 2);
    return (struct node *)copies[0].link;
}

bool jsym_index_reserve(void)
{
    return reserve_nodes_for(root);
}

void jsym_index_insert(uintptr_t key, struct jsym_garbage *value)
{
    root = tree_with(root, (struct index_slot){key, value});
    key_count++;
}

/* Returns whether that emptied the node, which is then retired. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static bool remove_under(struct node *node, uintptr_t key)
{
    unsigned place = keys_up_to(node, key) - 1;

    if (!node->level)
        jsym_retire(node->links[place]);
    else if (!remove_under((struct node *)node->links[place], key))
        return false;
    node->links[place] = NULL;
    for (unsigned i = 0; i < node->count; i++)
        if (node->links[i])
            return false;
    retire_node(node);
    return true;
}

void jsym_index_remove(uintptr_t key)
{
    if (remove_under(root, key))
        root = NULL;
    key_count--;
}

void jsym_index_clear(void)
{
    retire_tree(atomic_exchange(&root, NULL), true);
    key_count = 0;
}

/* Builds a tree that no reader sees yet. Returns false if memory has run out. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static bool copy_values(const struct node *from, struct node **top)
{
    for (unsigned i = 0; i < from->count; i++) {
        struct jsym_garbage *link = from->links[i];
        if (!link)
            continue;
        if (from->level ? !copy_values((const struct node *)link, top) : !reserve_nodes_for(*top))
            return false;
        if (!from->level) {
            *top = tree_with(*top, (struct index_slot){from->keys[i], link});
            jsym_collect();
        }
    }
    return true;
}

void jsym_index_settle(void)
{
    if (node_count > key_count / SPARSE + FANOUT) {
        struct node *dense = NULL;
        retire_tree(copy_values(root, &dense) ? atomic_exchange(&root, dense) : dense, false);
    }
    jsym_collect();
    while (!root && spares)
        jsym_free(take_spare());
}
