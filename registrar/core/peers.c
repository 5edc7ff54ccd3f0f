/* Copies find each other by an ELF note. A symbol would not do: whether two copies bind to one
 * depends on how each was linked and loaded. */
#include "registrar/core/peers.h"

#include "registrar/core/module.h"

#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* Other releases use this too. A change to it needs a new type of note. */
struct peer_lock {
    pthread_mutex_t mutex;
    atomic_uint copies;
};

struct peer_note {
    Elf64_Nhdr header;
    char name[8];
    int32_t distance; /* from here to that copy's jsym_peer_lock */
};

static const struct peer_note peer_note_start = {
    {sizeof "jitsym", sizeof(int32_t), 1}, "jitsym", 0};

/* It counts one copy too many, so that it is never freed. */
static struct peer_lock own_peer_lock = {PTHREAD_MUTEX_INITIALIZER, 1};

/* NULL: this copy has a lock to itself. */
__attribute__((used, visibility("hidden"))) struct peer_lock *jsym_peer_lock;

static pthread_mutex_t *peers_mutex(void)
{
    return &(jsym_peer_lock ? jsym_peer_lock : &own_peer_lock)->mutex;
}

void jsym_lock_peers(void)
{
    pthread_mutex_lock(peers_mutex());
}

void jsym_unlock_peers(void)
{
    pthread_mutex_unlock(peers_mutex());
}

/* A copy that is being unloaded has lost its fork handlers, and so may have held the lock. */
static void reset_peers_lock(void)
{
    pthread_mutex_init(peers_mutex(), NULL);
}

static struct peer_lock *lock_in_notes(const char *notes, size_t size)
{
    const size_t prefix = offsetof(struct peer_note, distance);
    const struct peer_note *note = memmem(notes, size, &peer_note_start, prefix);

    if (!note || (const char *)(note + 1) > notes + size)
        return NULL;
    return *(struct peer_lock **)((uintptr_t)&note->distance + (uintptr_t)(intptr_t)note->distance);
}

static bool is_loaded(const struct dl_phdr_info *object, const Elf64_Phdr *part)
{
    for (const Elf64_Phdr *s = object->dlpi_phdr; s < object->dlpi_phdr + object->dlpi_phnum; s++)
        if (s->p_type == PT_LOAD && s->p_flags & PF_R && s->p_vaddr <= part->p_vaddr &&
            part->p_vaddr + part->p_memsz <= s->p_vaddr + s->p_memsz)
            return true;
    return false;
}

static int find_peer_lock(struct dl_phdr_info *object, size_t size, void *context)
{
    struct peer_lock **found = context;

    (void)size;
    for (const Elf64_Phdr *s = object->dlpi_phdr; s < object->dlpi_phdr + object->dlpi_phnum; s++)
        if (!*found && s->p_type == PT_NOTE && is_loaded(object, s))
            *found = lock_in_notes((const char *)(object->dlpi_addr + s->p_vaddr), s->p_memsz);
    return *found != NULL;
}

/* The loader runs one constructor at a time. */
__attribute__((constructor(101))) static void join_peers(void)
{
    struct peer_lock *lock = NULL;

    __asm__(".pushsection .note.jitsym, \"a\", %note\n"
            ".balign 4\n"
            ".4byte 7, 4, 1\n"
            ".asciz \"jitsym\"\n"
            ".balign 4\n"
            ".4byte jsym_peer_lock - .\n"
            ".popsection");

    dl_iterate_phdr(find_peer_lock, &lock);
    if (!lock && !jsym_module_can_be_unloaded())
        lock = &own_peer_lock;
    /* It may outlive this copy, so it is never from the JIT's allocator. */
    if (!lock && (lock = malloc(sizeof *lock)))
        *lock = (struct peer_lock){PTHREAD_MUTEX_INITIALIZER, 0};
    if (lock)
        lock->copies++;
    jsym_peer_lock = lock;
    pthread_atfork(NULL, NULL, reset_peers_lock);
}

void jsym_leave_peers(void)
{
    struct peer_lock *lock = jsym_peer_lock;

    jsym_peer_lock = NULL;
    if (lock && !--lock->copies)
        free(lock);
}
