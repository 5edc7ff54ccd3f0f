/* jitsym_print_backtrace. All of it is async-signal-safe, so there is no printf. */
#include "registrar/backtrace/objects.h"
#include "registrar/backtrace/symbols.h"
#include "registrar/backtrace/walk.h"
#include "registrar/support/files.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

enum { PRINTED_TEXT = 1024, PRINTED_LINE = 256, ASCII_DELETE = 0x7f };

struct printer {
    int fd;
    bool has_failed, is_cut_short;
    unsigned frames, lines;
    struct jsym_pages *pages;
    size_t length;
    char line[PRINTED_LINE];
    char text[PRINTED_TEXT]; /* one frame's names */
};

static void flush_printer(struct printer *p)
{
    p->has_failed = p->has_failed || !jsym_write_fully(p->fd, p->line, p->length);
    p->length = 0;
}

static void print_byte(struct printer *p, char byte)
{
    p->line[p->length++] = byte;
    if (byte == '\n' || p->length == sizeof p->line)
        flush_printer(p);
}

static void print_digits(struct printer *p, uint64_t value, unsigned base)
{
    uint64_t unit = 1;

    while (value / unit >= base)
        unit *= base;
    for (; unit; unit /= base)
        print_byte(p, "0123456789abcdef"[value / unit % base]);
}

/* A control character could forge a line, or command the terminal. */
static void print_text(struct printer *p, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at >= ' ' && *at != ASCII_DELETE) {
            print_byte(p, (char)*at);
            continue;
        }
        print_byte(p, '\\');
        print_byte(p, 'x');
        print_digits(p, *at / 16, 16);
        print_digits(p, *at % 16, 16);
    }
}

static void begin_printed_line(struct printer *p)
{
    print_byte(p, '#');
    print_digits(p, p->lines++, 10);
    print_byte(p, ' ');
}

static void print_source_frame(struct printer *p, const char *name, const char *file, uint32_t line,
                               const char *remark)
{
    begin_printed_line(p);
    print_text(p, name);
    if (file) {
        print_text(p, " at ");
        print_text(p, file);
    }
    if (file && line) {
        print_byte(p, ':');
        print_digits(p, line, 10);
    }
    print_text(p, remark);
    print_byte(p, '\n');
}

static bool print_generated_frame(struct printer *p, const void *pc)
{
    jitsym_location first = {.struct_size = sizeof first};

    if (jitsym_lookup(pc, &first, p->text, sizeof p->text))
        return false;
    for (const jitsym_location *at = &first; at; at = at->inlined_into)
        print_source_frame(p, at->name, at->file, at->line,
                           at->inlined_into  ? " (inlined)"
                           : first.truncated ? " (cut short)"
                                             : "");
    return true;
}

struct symbol_search {
    struct jsym_symbol_file file;
    uint64_t address;
    Elf64_Sym best;
};

static void search_symbol(void *data, const Elf64_Sym *symbol)
{
    struct symbol_search *search = data;
    jsym_consider_symbol(&search->file, symbol, search->address, &search->best);
}

static void print_native_name(struct printer *p, const struct jsym_loaded_object *object,
                              uintptr_t pc)
{
    struct symbol_search search = {.address = pc - object->bias};

    *p->text = '\0';
    if (jsym_open_symbols(&search.file, object->path, jsym_object_fingerprint(object, p->pages))) {
        jsym_for_each_symbol(&search.file, search_symbol, &search);
        if (search.best.st_size)
            jsym_read_symbol_name(&search.file, &search.best, p->text, sizeof p->text);
        close(search.file.fd);
    }
    print_text(p, *p->text ? p->text : "??");
}

/* With the address as addr2line wants it. */
static void print_native_frame(struct printer *p, uintptr_t pc)
{
    struct jsym_loaded_object object;

    begin_printed_line(p);
    if (jsym_find_loaded_object(pc, p->pages, &object)) {
        print_native_name(p, &object, pc);
        print_text(p, " in ");
        print_text(p, object.path);
        print_text(p, "+0x");
        pc -= object.bias;
    } else {
        print_text(p, "?? at 0x");
    }
    print_digits(p, pc, 16);
    print_byte(p, '\n');
}

static int print_any_frame(void *data, const jitsym_stack_frame *frame)
{
    struct printer *p = data;

    p->is_cut_short = p->frames++ == JITSYM_MAX_PRINTED_FRAMES;
    if (p->is_cut_short)
        return true;
    if (frame->kind == JITSYM_FRAME_INTERPRETED)
        print_source_frame(p, frame->name, frame->file, frame->line, " (interpreted)");
    else if (frame->kind == JITSYM_FRAME_NATIVE || !print_generated_frame(p, frame->pc))
        print_native_frame(p, (uintptr_t)frame->pc);
    return p->has_failed;
}

__attribute__((noinline)) jitsym_status jitsym_print_backtrace(const void *context, int fd)
{
    struct jsym_walk walk;
    struct printer p = {.fd = fd, .pages = &walk.pages};
    int saved_errno = errno;
    int cancel_state;

    if (context && !jsym_walk_from_context(&walk, context))
        return JITSYM_ERROR_INVALID_ARGUMENT;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    jitsym_status status = context ? JITSYM_OK : jsym_walk_from_caller(&walk);
    if (!status)
        status = jsym_walk_frames(&walk, print_any_frame, &p);
    if (p.is_cut_short)
        status = JITSYM_ERROR_TOO_MANY_FRAMES;
    if (status) {
        print_text(&p, "The backtrace ends here: ");
        print_text(&p, jitsym_strerror(status));
        print_byte(&p, '\n');
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return p.has_failed ? JITSYM_ERROR_OUTPUT_FAILED : status;
}
