#include "registrar/announce/script.h"

#include "registrar/announce/descriptor.h"
#include "registrar/announce/stops.h"

enum {
    CONTROL_PROTOCOL = 1,
    CONTROL_EXTENSION = 0x4a534d34,
    MAX_PINS = 256,
    TARGET_BYTES = 8192,
    FREE_ROUNDS = 16 /* after each stop, so many are told at once */
};

/* The script reads and writes these. Any change to the layout needs a new CONTROL_PROTOCOL.
 * The names are part of the released interface too. */
struct control {
    uint64_t protocol;
    void (*consult)(void);
    /* The script keeps a breakpoint on the upper half, which is thus nonzero just while its GDB is
     * in charge: GDB takes breakpoints out when it detaches and in a forked child. A script that
     * predates the extension uses the lower half, and is never asked anything. */
    uint64_t armed;
    uint64_t epoch;
    uint64_t policy;
    uint64_t rounds;          /* since the last stop; from 1 if that is to pin nothing */
    uint64_t anything_hidden; /* whether any symfile is deferred */
    uint64_t in_round;
    uint64_t consult_after_round; /* the script wants to be told of all that is deferred */
    uint64_t pin_count;
    uint64_t pins[MAX_PINS];
    /* Breakpoint targets, each a 32-bit line, a word and a NUL; an empty word ends them. With line
     * 0 the word is part of a function's name, and else it is a file's base name. */
    uint8_t watches[TARGET_BYTES];
};

struct jsym_override {
    const void *output;
    uintptr_t function; /* its start; 0: the image has the blanks */
    const void *image;  /* NULL: the functions in `size` bytes have gone */
    uint64_t size;
    uint64_t epoch;
};

struct control_extension {
    uint64_t magic;
    const void *hook;
    uint64_t may_keep; /* a symfile that is to go; the script clears it to keep that */
    volatile bool *repeat_event;
    /* Bytes to copy through GDB, or with no `copy_to` to keep the user's breakpoints out of. The
     * script clears the size when it has. */
    volatile uint64_t copy_to, copy_from, copy_size;
    volatile uint64_t first_overridden, last_overridden; /* functions' starts; 0: none has one */
    struct jsym_override override;
};

static struct {
    struct control control;
    struct control_extension extension;
} block;

/* The script has a breakpoint here too. It copies, takes an override, or answers in `may_keep`, if
 * it is asked to, and else fills in the policy, pins and targets. */
__attribute__((noinline)) static void consult_script(void)
{
    __asm__ volatile("" : : "r"(&block) : "memory");
}

/* The script may change the block between any two instructions. */
#define LIVE(field) (*(volatile uint64_t *)&block.control.field)
#define LIVE_MAY_KEEP (*(volatile uint64_t *)&block.extension.may_keep)

const void *jsym_script_control_address(void)
{
    /* Set here and not by an initializer, which would put the whole block in the file. */
    if (!block.control.protocol) {
        block.control.protocol = CONTROL_PROTOCOL;
        block.control.consult = consult_script;
        block.control.epoch = 1;
        block.extension = (struct control_extension){.magic = CONTROL_EXTENSION,
                                                     .hook = jsym_descriptor_hook(),
                                                     .repeat_event = &jsym_repeat_event};
    }
    return &block;
}

bool jsym_script_is_in_charge(void)
{
    return LIVE(armed) >> 32;
}

enum jsym_policy jsym_script_policy(void)
{
    if (LIVE(policy) == JSYM_POLICY_UNDECIDED)
        consult_script();
    uint64_t policy = LIVE(policy);
    return policy == JSYM_POLICY_UNDECIDED ? JSYM_POLICY_TELL_ALL : (enum jsym_policy)policy;
}

bool jsym_script_has_just_stopped(void)
{
    return !LIVE(rounds);
}

/* The fences are for a script that writes, and then reads `in_round`, while the process runs. */
enum jsym_policy jsym_script_begin_round(void)
{
    LIVE(in_round) = 1;
    if (!jsym_script_is_in_charge())
        return JSYM_POLICY_TELL_ALL;
    atomic_thread_fence(memory_order_seq_cst);
    uint64_t rounds = LIVE(rounds)++;
    jsym_stops.count += !rounds;
    return rounds < FREE_ROUNDS ? JSYM_POLICY_TELL_ALL : jsym_script_policy();
}

bool jsym_script_end_round(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    LIVE(in_round) = 0;
    if (!jsym_script_is_in_charge())
        return false;
    atomic_thread_fence(memory_order_seq_cst);
    if (!LIVE(consult_after_round))
        return false;
    LIVE(consult_after_round) = 0;
    return true;
}

uint64_t jsym_script_epoch(void)
{
    return LIVE(epoch);
}

bool jsym_is_deferred(uint64_t deferred_in_epoch)
{
    return deferred_in_epoch && deferred_in_epoch == LIVE(epoch) && jsym_script_is_in_charge();
}

void jsym_script_note_deferral(void)
{
    LIVE(anything_hidden) = 1;
}

static bool script_vetoes(const void *symfile)
{
    bool has_cleared = LIVE_MAY_KEEP != (uintptr_t)symfile;

    LIVE_MAY_KEEP = 0;
    return has_cleared;
}

bool jsym_script_holds(const void *symfile)
{
    LIVE_MAY_KEEP = (uintptr_t)symfile;
    consult_script();
    return script_vetoes(symfile);
}

bool jsym_script_unregister(struct jsym_entry *entry, const void *symfile)
{
    LIVE_MAY_KEEP = (uintptr_t)symfile;
    jsym_descriptor_tell(entry, false);
    return !script_vetoes(symfile);
}

bool jsym_script_copy(uintptr_t to, uintptr_t from, size_t size)
{
    block.extension.copy_to = to;
    block.extension.copy_from = from;
    block.extension.copy_size = size;
    consult_script();
    bool has_copied = !block.extension.copy_size;
    block.extension.copy_size = 0;
    return has_copied;
}

bool jsym_script_overrides(struct jsym_range range)
{
    return jsym_script_is_in_charge() && block.extension.first_overridden < range.end &&
           range.start <= block.extension.last_overridden;
}

static void send_override(struct jsym_override request)
{
    block.extension.override = request;
    consult_script();
    block.extension.override.output = NULL;
}

void jsym_script_add_override(const void *output, uintptr_t start, const struct jsym_image *image,
                              uint64_t epoch)
{
    send_override((struct jsym_override){output, start, image->bytes, image->size, epoch});
}

void jsym_script_retire_overrides(const void *output, struct jsym_range range)
{
    send_override((struct jsym_override){
        .output = output, .function = range.start, .size = range.end - range.start});
}

void jsym_script_set_blanks(const void *output, const struct jsym_image *image, uint64_t epoch)
{
    send_override((struct jsym_override){output, 0, image ? image->bytes : NULL,
                                         image ? image->size : 0, epoch});
}

bool jsym_script_pins(struct jsym_range range)
{
    if (!jsym_script_is_in_charge())
        return false;
    jsym_script_policy();
    for (uint64_t i = 0; i < block.control.pin_count && i < MAX_PINS; i++)
        if (range.start <= block.control.pins[i] && block.control.pins[i] < range.end)
            return true;
    return false;
}

/* Matching ------------------------------------------------------------------------------------- */

static bool is_word_character(char c)
{
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* GDB finds "f" in "ns::f(int)" and in a mangled name too, but not in "f2". */
static bool name_matches(const char *name, const char *word, size_t length)
{
    bool may_be_mangled = name[0] == '_';

    for (const char *at = name; (at = strstr(at, word)); at++)
        if (may_be_mangled ||
            ((at == name || !is_word_character(at[-1])) && !is_word_character(at[length])))
            return true;
    return false;
}

/* The lines that a function has in the files of one base name. */
struct line_span {
    const char *base_name;
    const char *latest_path;
    bool latest_matches;
    uint32_t lowest;
    uint32_t highest;
};

static void widen_span(void *context, const jitsym_line_row *row)
{
    struct line_span *span = context;

    if (!row->line)
        return;
    if (row->file != span->latest_path) {
        const char *slash = strrchr(row->file, '/');
        span->latest_path = row->file;
        span->latest_matches = strcmp(slash ? slash + 1 : row->file, span->base_name) == 0;
    }
    if (span->latest_matches && row->line < span->lowest)
        span->lowest = row->line;
    if (span->latest_matches && row->line > span->highest)
        span->highest = row->line;
}

static void widen_span_by_call(void *context, const jitsym_inlined_row *row)
{
    widen_span(context, &(jitsym_line_row){.line = row->declared_line, .file = row->declared_file});
    widen_span(context, &(jitsym_line_row){.line = row->call_line, .file = row->call_file});
}

struct name_search {
    const char *word;
    bool found;
};

static void search_call(void *context, const jitsym_inlined_row *row)
{
    struct name_search *search = context;

    search->found = search->found || name_matches(row->name, search->word, strlen(search->word));
}

static bool any_name_matches(const jitsym_function *function, const char *word)
{
    struct name_search search = {word,
                                 name_matches(jitsym_function_name(function), word, strlen(word))};

    jitsym_function_inlined(function, search_call, &search);
    return search.found;
}

static bool line_matches(const jitsym_function *function, const char *base_name, uint32_t line)
{
    struct line_span span = {.base_name = base_name, .lowest = UINT32_MAX};
    jitsym_line_row declaration = {0};

    declaration.file = jitsym_function_declared_at(function, &declaration.line);
    widen_span(&span, &declaration);
    jitsym_function_lines(function, widen_span, &span);
    jitsym_function_inlined(function, widen_span_by_call, &span);
    return span.lowest <= line && line <= span.highest;
}

static bool matches_a_target(const jitsym_function *function)
{
    struct jsym_cursor targets = jsym_cursor_over(block.control.watches, TARGET_BYTES);
    uint32_t line;

    while (jsym_left(&targets) > sizeof line) {
        memcpy(&line, jsym_get_span(&targets, sizeof line).at, sizeof line);
        const char *word = jsym_get_string(&targets);
        if (!*word)
            break;
        if (line ? line_matches(function, word, line) : any_name_matches(function, word))
            return true;
    }
    return false;
}

bool jsym_script_awaits(const jitsym_function *function)
{
    if (!jsym_script_is_in_charge())
        return false;
    jsym_script_policy();
    if (!matches_a_target(function))
        return false;
    if (block.control.pin_count < MAX_PINS)
        block.control.pins[block.control.pin_count++] = function->start;
    else if (LIVE(policy) == JSYM_POLICY_KEEP_PINNED)
        LIVE(policy) = JSYM_POLICY_KEEP_KNOWN;
    return true;
}
