#include "testsuite/unit/support/fake_debugger.h"

#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/random.h"
#include "testsuite/unit/support/require.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MAX_SYMFILES = 1 << 14, MAX_IDS = 1 << 18 };

struct debugger_counts debugger_counts;

/* GDB knows a symfile by its entry. */
static struct known_to_gdb {
    const struct jit_entry *entry;
    enum symfile_kind kind;
    uint32_t *ids;
    size_t id_count;
    uint64_t digest;
} gdb[MAX_SYMFILES];

/* LLDB knows it by the address of its bytes. */
static struct known_to_lldb {
    const uint8_t *symfile;
    uint64_t first_text; /* 0 unless it has DWARF */
} lldb[MAX_SYMFILES];

static struct {
    uint8_t copies; /* in the symfiles that GDB knows */
    bool needed;    /* it is live both before and after the current call */
} functions[MAX_IDS];

static size_t missing;
static bool may_lack_functions; /* the last output is stopping, or the first starting */
static bool mover_may_be_absent;
static bool reset_is_due;
static unsigned format_count = 1;

/* Sums over functions, which spare each call a comparison of two whole sets. */
static uint64_t known_digest;
static uint64_t live_digest;

static uint64_t digest_of(uintptr_t start, uint64_t size, uint32_t id)
{
    return scramble(start + scramble(size << 32 | id));
}

static void update(uint32_t id, int more_copies, bool needed)
{
    missing -= functions[id].needed && !functions[id].copies;
    functions[id].copies += more_copies;
    functions[id].needed = needed;
    missing += functions[id].needed && !functions[id].copies;
}

static void read_functions(struct known_to_gdb *known)
{
    struct elf elf = parse_elf(known->entry->symfile);

    known->ids = zeroed(elf.symbol_count, sizeof *known->ids);
    for (size_t i = 0; i < elf.symbol_count; i++) {
        const Elf64_Sym *symbol = &elf.symbols[i];
        if (symbol->st_shndx == SHN_UNDEF)
            continue;
        uint32_t id = id_in_name(elf.symbol_names + symbol->st_name);
        REQUIRE(id < MAX_IDS, "too many functions for the fake debugger");
        known->ids[known->id_count++] = id;
        known->digest += digest_of(symbol->st_value, symbol->st_size, id);
        update(id, 1, functions[id].needed);
    }
    known_digest += known->digest;
    debugger_counts.functions_read += known->id_count;
}

static uint64_t first_text_of(const struct jit_entry *entry)
{
    struct elf elf = parse_elf(entry->symfile);

    for (size_t i = 0; i < elf.section_count; i++)
        if (elf.sections[i].sh_flags & SHF_EXECINSTR)
            return elf.sections[i].sh_addr;
    return 0;
}

static void on_register(const struct jit_entry *entry)
{
    enum symfile_kind kind = kind_of(entry);
    uint64_t first_text = kind == SYMFILE_DWARF ? first_text_of(entry) : 0;
    size_t count = debugger_counts.symfiles++;

    REQUIRE(count < MAX_SYMFILES, "too many symfiles");
    for (size_t i = 0; i < count; i++) {
        REQUIRE(gdb[i].entry != entry, "an entry was registered twice");
        REQUIRE(lldb[i].symfile != entry->symfile || kind != SYMFILE_DWARF,
                "LLDB was given a symfile twice");
        REQUIRE(!first_text || lldb[i].first_text != first_text,
                "LLDB has two sections at %#lx, and will forget both", first_text);
    }
    gdb[count] = (struct known_to_gdb){.entry = entry, .kind = kind};
    lldb[count] = (struct known_to_lldb){entry->symfile, first_text};
    if (kind == SYMFILE_DWARF || kind == SYMFILE_COMPACT)
        read_functions(&gdb[count]);
    REQUIRE(!missing || may_lack_functions, "the debugger lacks %zu live functions", missing);
    /* GDB re-sets its breakpoints only for a file that no reader takes. */
    reset_is_due = kind == SYMFILE_COMPACT;
}

static void on_unregister(const struct jit_entry *entry)
{
    size_t count = debugger_counts.symfiles--;
    size_t in_gdb = 0;
    size_t in_lldb = 0;

    while (in_gdb < count && gdb[in_gdb].entry != entry)
        in_gdb++;
    while (in_lldb < count && lldb[in_lldb].symfile != entry->symfile)
        in_lldb++;
    REQUIRE(in_gdb < count && in_lldb < count, "an unknown symfile was unregistered");

    struct known_to_gdb *known = &gdb[in_gdb];
    for (size_t i = 0; i < known->id_count; i++)
        update(known->ids[i], -1, functions[known->ids[i]].needed);
    known_digest -= known->digest;
    reset_is_due |= known->kind != SYMFILE_EMPTY;
    REQUIRE(missing <= mover_may_be_absent || may_lack_functions,
            "%zu live functions were withdrawn before their successors came", missing);
    free(known->ids);
    gdb[in_gdb] = gdb[count - 1];
    lldb[in_lldb] = lldb[count - 1];
}

/* At each event, a debugger that attached now would get the same entries as one that was there. */
static void require_list_is_known(bool by_lldb_too)
{
    const struct jit_entry *previous = NULL;
    size_t count = 0;
    uint64_t entries = 0;
    uint64_t symfiles = 0;

    for (const struct jit_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next) {
        REQUIRE(entry->previous == previous, "an entry's back link is wrong");
        REQUIRE(count < debugger_counts.symfiles, "the list has an entry that was not announced");
        entries += (uintptr_t)entry - (uintptr_t)gdb[count].entry;
        symfiles += (uintptr_t)entry->symfile - (uintptr_t)lldb[count].symfile;
        previous = entry;
        count++;
    }
    REQUIRE(count == debugger_counts.symfiles && !entries, "GDB does not know the list");
    REQUIRE(!by_lldb_too || !symfiles, "LLDB does not know the list");
}

void __jit_debug_register_code(void);

void __jit_debug_register_code(void)
{
    const struct jit_descriptor *descriptor = &__jit_debug_descriptor;

    debugger_counts.events++;
    REQUIRE(descriptor->version == 1 && descriptor->relevant, "the descriptor is malformed");
    if (descriptor->action == JIT_REGISTER) {
        on_register(descriptor->relevant);
    } else {
        REQUIRE(descriptor->action == JIT_UNREGISTER, "an event has no action");
        on_unregister(descriptor->relevant);
    }
    require_list_is_known(false);
}

static void require_settled(void)
{
    require_list_is_known(true);
    REQUIRE(!reset_is_due, "the call ended without making GDB re-set its breakpoints");
    REQUIRE(known_digest == live_digest * format_count, "the debugger's functions are out of date");
    REQUIRE(__jit_debug_descriptor.action == JIT_NO_ACTION, "an action was left pending");
    REQUIRE(__jit_debug_descriptor.relevant == __jit_debug_descriptor.first,
            "a reader in the process cannot start from the relevant entry");
}

static void set_needed(struct function function, bool needed)
{
    uint64_t digest = digest_of(function.start, function.size, function.id);

    REQUIRE(function.id < MAX_IDS, "too many functions for the fake debugger");
    live_digest += needed ? digest : -digest;
    update(function.id, 0, needed);
}

static void set_overlapped_needed(const struct model *model, const struct change *change,
                                  bool needed)
{
    struct stretch overlapped = model_overlapped(model, change);

    for (size_t i = overlapped.first; i < overlapped.end; i++)
        if (change->kind != CHANGE_MOVE || model->functions[i].start != change->from)
            set_needed(model->functions[i], needed);
}

/* A function cannot be at two places that overlap. And from code that is really there, the debugger
 * may have to take its breakpoints out before it hears of the new place. */
static bool must_leave_first(const struct change *move)
{
    uintptr_t to = move->function.start;
    uintptr_t page = to - to % (uintptr_t)getpagesize();

    return (move->from < to + move->function.size && to < move->from + move->function.size) ||
           msync((void *)page, 1, MS_ASYNC) == 0;
}

jitsym_status watched_change(struct model *model, const struct change *change)
{
    mover_may_be_absent = change->kind == CHANGE_MOVE && must_leave_first(change);
    set_overlapped_needed(model, change, false);
    jitsym_status status = perform_change(change);
    if (status) {
        set_overlapped_needed(model, change, true);
    } else {
        if (change->kind == CHANGE_MOVE)
            set_needed(*model_find(model, change->from), false);
        if (change->kind == CHANGE_MOVE || change->kind == CHANGE_ADD)
            set_needed(change->function, true);
        model_apply(model, change);
    }
    require_settled();
    return status;
}

jitsym_status watched_configure(const char *outputs, unsigned formats)
{
    may_lack_functions = !formats || !format_count;
    jitsym_status status = jitsym_configure(outputs);
    may_lack_functions = false;
    if (!status)
        format_count = formats;
    require_settled();
    return status;
}
