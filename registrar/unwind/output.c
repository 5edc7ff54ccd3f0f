/* unwind: gives each function's rules to the unwinders in this process, for C++ exceptions,
 * backtrace() and pthread_cancel.
 *
 * There can be three at once: the libgcc that the program was linked with, the libgcc_s that glibc
 * loads, and LLVM's libunwind. libgcc 13 and later get one registration for each function: they
 * search a registration without a lock, so one that holds a live function can never be replaced.
 * For older ones see tables.c, and for libunwind pages.c. */
#include "registrar/unwind/output.h"

#include "format/rules.h"
#include "registrar/support/libraries.h"
#include "registrar/support/report.h"
#include "registrar/support/word_map.h"
#include "registrar/symfile/dwarf_frame.h"
#include "registrar/unwind/pages.h"
#include "registrar/unwind/tables.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

/* Weak, so that they bring in no library, and find a copy that is linked statically. */
#define IF_LINKED(symbol) __asm__(symbol) __attribute__((weak, visibility("default")))
void jsym_linked_add(const void *, struct jsym_libgcc_object *, void *, void *)
    IF_LINKED("__register_frame_info_bases");
void jsym_linked_add_many(void *, struct jsym_libgcc_object *, void *, void *)
    IF_LINKED("__register_frame_info_table_bases");
void *jsym_linked_remove(const void *) IF_LINKED("__deregister_frame_info_bases");
const void *jsym_linked_find(void *, void *) IF_LINKED("_Unwind_Find_FDE");
void jsym_llvm_add(uintptr_t fde) IF_LINKED("__unw_add_dynamic_fde");
void jsym_llvm_remove(uintptr_t fde) IF_LINKED("__unw_remove_dynamic_fde");
/* Only a mark of version 14 or later. Old ones let no expression read the pc. */
void jsym_llvm_add_section(uintptr_t section) IF_LINKED("__unw_add_dynamic_eh_frame_section");

enum {
    MAX_LIBGCCS = 2,
    /* libunwind gets this many functions one by one. So short a list costs a throw less than the
     * expressions of pages.c do. */
    FEW_LISTED = 256
};

static const struct jsym_libunwind linked_libunwind = {jsym_llvm_add, jsym_llvm_remove};

struct unwinding {
    struct copy {
        struct jsym_libgcc libgcc;
        struct jsym_unwind_tables *tables; /* NULL: it takes single functions */
    } copies[MAX_LIBGCCS];
    unsigned copy_count;
    unsigned object_count;        /* the copies without tables; their objects precede each entry */
    struct jsym_word_map entries; /* by start */
    struct jsym_unwind_entry *reserved;
    size_t listed; /* the entries that are on libunwind's list */
};

static struct jsym_reporter unwind_reporter = {.word = "unwind"};

/* Finding the unwinders ------------------------------------------------------------------------ */

static struct {
    void *_Atomic add, *_Atomic add_many, *_Atomic remove, *_Atomic find;
    atomic_int shortage; /* an errno, if the library may be there but could not be loaded */
} loaded;

/* glibc loads this library at the first backtrace() or pthread_cancel, which would be too late. */
static void load_libgcc(void)
{
    if (loaded.add)
        return;
    errno = 0;
    void *library = jsym_open_library("libgcc_s.so.1", RTLD_NOW);
    if (!library) {
        /* glibc leaves malloc's errno in place, and gives the loader's with its message. */
        if (errno != ENOMEM)
            dlerror();
        loaded.shortage = errno == ENOMEM || errno == EMFILE || errno == ENFILE ? errno : 0;
        return;
    }
    loaded.add_many = dlsym(library, "__register_frame_info_table_bases");
    loaded.remove = dlsym(library, "__deregister_frame_info_bases");
    loaded.find = dlsym(library, "_Unwind_Find_FDE");
    loaded.add = dlsym(library, "__register_frame_info_bases");
}

static bool adopt(struct unwinding *unwinding, struct jsym_libgcc libgcc)
{
    struct copy *copy = &unwinding->copies[unwinding->copy_count];

    if (!libgcc.add || !libgcc.add_many || !libgcc.remove || !libgcc.find ||
        libgcc.add == unwinding->copies[0].libgcc.add)
        return true;
    copy->libgcc = libgcc;
    if (!jsym_unwind_tables_open(&libgcc, &copy->tables))
        return false;
    unwinding->copy_count++;
    unwinding->object_count += !copy->tables;
    return true;
}

static bool has_llvm(void)
{
    return jsym_llvm_add && jsym_llvm_remove;
}

/* Entries -------------------------------------------------------------------------------------- */

static struct jsym_libgcc_object *objects_of(const struct unwinding *unwinding,
                                             struct jsym_unwind_entry *entry)
{
    return (struct jsym_libgcc_object *)entry - unwinding->object_count;
}

/* libunwind (14 to 19 at least) gives up on a frame with a rule for an xmm register. No caller
 * expects to get one back, and libgcc ignores them. */
static void erase_xmm_rules(uint8_t *fde, const jitsym_function *function)
{
    enum { FIRST_RULE = 25 };
    struct jsym_rule_reader reader = jsym_function_read_rules(function);
    uint8_t *at = fde + FIRST_RULE;

    /* The FDE has the bytes of each phrase, but an advance, if any, in the place of its length. */
    for (;;) {
        bool starts_phrase = !jsym_left(&reader.phrase);
        const uint8_t *rule = reader.phrase.at + starts_phrase;
        uint32_t offset_before = reader.rule.offset;

        if (!jsym_next_rule(&reader))
            return;
        if (starts_phrase && reader.rule.offset != offset_before)
            at += *at > DW_CFA_advance_loc4 ? 1 : 1 + (1 << (*at - DW_CFA_advance_loc1));
        size_t length = (size_t)(reader.phrase.at - rule);
        size_t prefix = *rule == DW_CFA_remember_state || *rule >> 6 == DW_CFA_advance_loc >> 6;
        if (reader.rule.reg > jsym_host_arch->return_column)
            memset(at + prefix, DW_CFA_nop, length - prefix);
        at += length;
    }
}

static struct jsym_unwind_entry *create_entry(const struct unwinding *unwinding,
                                              const jitsym_function *function)
{
    _Alignas(8) uint8_t cie[JSYM_MAX_CIE_BYTES];
    size_t cie_length = (size_t)(jsym_put_eh_cie(cie) - cie);
    struct jsym_libgcc_object *objects =
        malloc(unwinding->object_count * sizeof *objects + sizeof(struct jsym_unwind_entry) +
               cie_length + jsym_eh_fde_bound(function) + sizeof(uint32_t));

    if (!objects)
        return NULL;
    struct jsym_unwind_entry *entry = (void *)(objects + unwinding->object_count);
    entry->start = function->start;
    entry->end = jsym_function_end(function);
    entry->fde = jsym_put_bytes(entry->cie, cie, cie_length);
    jsym_put_u32(jsym_put_eh_fde(entry->fde, function), 0);
    jsym_place_eh_fde(entry->fde, entry->cie, (uintptr_t)entry->cie, function->start);
    if (has_llvm() && jsym_host_arch->elf_machine == EM_X86_64)
        erase_xmm_rules(entry->fde, function);
    return entry;
}

static void tell_libunwind(struct unwinding *unwinding, const jitsym_function *function,
                           const struct jsym_unwind_entry *entry)
{
    if (unwinding->listed >= FEW_LISTED && jsym_llvm_add_section &&
        jsym_unwind_pages_add(&linked_libunwind, function))
        return;
    jsym_llvm_add((uintptr_t)entry->fde);
    unwinding->listed++;
    jsym_unwind_pages_give_way(&linked_libunwind, entry->start, entry->end);
}

static void withdraw(struct unwinding *unwinding, struct jsym_unwind_entry *entry)
{
    for (unsigned i = 0; i < unwinding->copy_count; i++) {
        const struct copy *copy = &unwinding->copies[i];
        if (copy->tables)
            jsym_unwind_tables_remove(copy->tables, entry);
        else
            copy->libgcc.remove(entry->fde);
    }
    if (has_llvm() && !jsym_unwind_pages_remove(&linked_libunwind, entry->start, entry->end)) {
        jsym_llvm_remove((uintptr_t)entry->fde);
        unwinding->listed--;
    }
    free(objects_of(unwinding, entry));
}

static void forget(struct unwinding *unwinding, uintptr_t start)
{
    uintptr_t entry = jsym_word_map_remove(&unwinding->entries, start);

    if (entry)
        withdraw(unwinding, (struct jsym_unwind_entry *)entry);
}

/* The listener --------------------------------------------------------------------------------- */

static jitsym_status unwind_reserve(void *context, const jitsym_function *function)
{
    struct unwinding *unwinding = context;

    if (!function->shape_id)
        return JITSYM_OK;
    unwinding->reserved = create_entry(unwinding, function);
    if (!unwinding->reserved || !jsym_word_map_reserve(&unwinding->entries))
        return JITSYM_ERROR_NO_MEMORY;
    for (unsigned i = 0; i < unwinding->copy_count; i++) {
        struct jsym_unwind_tables *tables = unwinding->copies[i].tables;
        if (tables && !jsym_unwind_tables_reserve(tables, unwinding->reserved))
            return JITSYM_ERROR_NO_MEMORY;
    }
    return JITSYM_OK;
}

static void unwind_emitted(void *context, const jitsym_function *function)
{
    struct unwinding *unwinding = context;
    struct jsym_unwind_entry *entry = unwinding->reserved;

    if (!entry)
        return;
    unwinding->reserved = NULL;
    jsym_word_map_set(&unwinding->entries, function->start, (uintptr_t)entry);

    struct jsym_libgcc_object *object = objects_of(unwinding, entry);
    for (unsigned i = 0; i < unwinding->copy_count; i++) {
        const struct copy *copy = &unwinding->copies[i];
        if (copy->tables)
            jsym_unwind_tables_insert(copy->tables, entry);
        else
            copy->libgcc.add(entry->fde, object++, NULL, NULL);
    }
    if (has_llvm())
        tell_libunwind(unwinding, function, entry);
}

static void unwind_moved(void *context, const jitsym_function *function, const void *from)
{
    forget(context, (uintptr_t)from);
    unwind_emitted(context, function);
}

static void unwind_freed(void *context, const jitsym_function *function)
{
    forget(context, function->start);
}

static void unwind_settled(void *context)
{
    struct unwinding *unwinding = context;

    for (unsigned i = 0; i < unwinding->copy_count; i++)
        if (unwinding->copies[i].tables)
            jsym_unwind_tables_settle(unwinding->copies[i].tables);
    if (unwinding->reserved)
        free(objects_of(unwinding, unwinding->reserved));
    unwinding->reserved = NULL;
    if (!unwinding->entries.count)
        jsym_word_map_free(&unwinding->entries);
}

static void close_unwind(void *context)
{
    struct unwinding *unwinding = context;

    for (size_t i = 0; i < unwinding->entries.slot_count; i++)
        if (unwinding->entries.slots[i].value)
            withdraw(unwinding, (struct jsym_unwind_entry *)unwinding->entries.slots[i].value);
    for (unsigned i = 0; i < unwinding->copy_count; i++)
        if (unwinding->copies[i].tables)
            jsym_unwind_tables_close(unwinding->copies[i].tables);
    jsym_word_map_free(&unwinding->entries);
    free(unwinding);
}

static jitsym_status open_unwind(jitsym_listener *listener)
{
    struct unwinding *unwinding = calloc(1, sizeof *unwinding);
    struct jsym_libgcc shared = {loaded.add, loaded.add_many, loaded.remove, loaded.find};
    struct jsym_libgcc linked = {jsym_linked_add, jsym_linked_add_many, jsym_linked_remove,
                                 jsym_linked_find};

    if (!unwinding)
        return JITSYM_ERROR_NO_MEMORY;
    /* Going on with the other unwinders would lose backtrace() and pthread_cancel unnoticed. */
    if (!shared.add && loaded.shortage) {
        close_unwind(unwinding);
        errno = loaded.shortage;
        jsym_report_errno(&unwind_reporter, "libgcc_s.so.1");
        return JITSYM_ERROR_OUTPUT_FAILED;
    }
    /* Beside LLVM's libunwind, some of the linked names are its own. */
    if (!adopt(unwinding, shared) || (!has_llvm() && !adopt(unwinding, linked))) {
        close_unwind(unwinding);
        return JITSYM_ERROR_NO_MEMORY;
    }
    if (!unwinding->copy_count && !has_llvm()) {
        close_unwind(unwinding);
        jsym_report_failure(&unwind_reporter, "libgcc_s.so.1", "not found, nor any other unwinder");
        return JITSYM_ERROR_OUTPUT_FAILED;
    }
    listener->context = unwinding;
    listener->reserve = unwind_reserve;
    listener->emitted = unwind_emitted;
    listener->moved = unwind_moved;
    listener->freed = unwind_freed;
    listener->settled = unwind_settled;
    return JITSYM_OK;
}

const struct jsym_output jsym_unwind_output = {.word = "unwind",
                                               .open = open_unwind,
                                               .close = close_unwind,
                                               .load_libraries = load_libgcc,
                                               .never_cancels = true};
