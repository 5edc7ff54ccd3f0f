/* OProfile's dump format, for machines that have no libopagent. It resembles perf's jitdump, but
 * shares no number with it. */
#include "format/arch.h"
#include "registrar/listeners/log.h"
#include "registrar/listeners/oprofile_sink.h"
#include "registrar/support/buffer.h"
#include "registrar/support/code_bytes.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/file.h>

enum op_record_id { OP_LOAD = 0, OP_UNLOAD = 1, OP_CLOSE = 2, OP_LINES = 3 };

enum { OP_ALIGNMENT = 8, OP_LARGEST_CODE = 1 << 30 };

/* Then the name of the BFD target and a NUL. */
struct op_file_header {
    uint32_t magic, version, size, bfd_arch, bfd_mach, padding;
    uint64_t time;
};

struct op_prefix {
    uint32_t id, size;
    uint64_t time; /* wall-clock seconds */
};

/* Then the name, a NUL, and the code unless `code` is 0. */
struct op_load {
    uint64_t vma, code;
    uint32_t size, padding;
};

/* Then for each row, unaligned: a 64-bit address, a 32-bit line, the file and a NUL. */
struct op_lines {
    uint64_t code;
    uint32_t count, padding;
};

static void begin_file(size_t length);

static const char *const subfolders[] = {JSYM_OPROFILE_SUBFOLDERS, NULL};
static struct jsym_log dump_file = {
    .prefix = "", .suffix = ".dump", .subfolders = subfolders, .begin = begin_file};
static struct jsym_buffer op_records;

static size_t padded(size_t size)
{
    return (size + OP_ALIGNMENT - 1) / OP_ALIGNMENT * OP_ALIGNMENT;
}

/* Starts a record whose body takes `size` bytes. The next record, or the write, pads it. */
static void put_prefix(enum op_record_id id, size_t size)
{
    struct op_prefix prefix = {id, (uint32_t)padded(sizeof prefix + size), (uint64_t)time(NULL)};

    jsym_buffer_put_zeros(&op_records, padded(op_records.length) - op_records.length);
    jsym_buffer_put(&op_records, &prefix, sizeof prefix);
}

bool jsym_lock_oprofile_file(int fd)
{
    enum { ATTEMPTS = 1000, PAUSE_NANOSECONDS = 1000000 };
    static int failed_attempts;

    while (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (failed_attempts == ATTEMPTS)
            return false;
        failed_attempts++;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
    }
    failed_attempts = 0;
    return true;
}

/* Without the lock it writes all the same, which risks one copy and loses no record. */
static void write_records(void)
{
    jsym_buffer_put_zeros(&op_records, padded(op_records.length) - op_records.length);
    if (jsym_log_check(&dump_file) && !op_records.failed)
        jsym_lock_oprofile_file(dump_file.file.fd);
    jsym_log_flush(&dump_file, &op_records);
    if (jsym_log_is_open(&dump_file))
        flock(dump_file.file.fd, LOCK_UN);
}

static bool has_system_library(const char *pattern)
{
    static const char *const folders[] = {"/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib"};
    bool found = false;

    for (size_t i = 0; !found && i < sizeof folders / sizeof *folders; i++) {
        DIR *folder = opendir(folders[i]);
        if (!folder)
            continue;
        for (const struct dirent *entry; !found && (entry = readdir(folder));)
            found = fnmatch(pattern, entry->d_name, 0) == 0;
        closedir(folder);
    }
    return found;
}

/* binutils 2.42 put KVX before AArch64. The converter uses the system's libbfd. */
static uint32_t bfd_arch_number(void)
{
    return jsym_host_arch->bfd.arch -
           (jsym_host_arch->elf_machine == EM_AARCH64 && has_system_library("libbfd-2.4[01]*.so"));
}

/* libbfd renumbers its architectures now and then, so the user may have to give "arch,mach".
 * Ours are those of libbfd 2.40 to 2.47. */
static bool read_bfd_numbers(struct op_file_header *header)
{
    const char *setting = secure_getenv("JITSYM_OPROFILE_BFD");
    char *end;

    if (!setting || !*setting)
        return true;
    header->bfd_arch = (uint32_t)strtoul(setting, &end, 10);
    if (end == setting || *end != ',' || !end[1])
        return false;
    header->bfd_mach = (uint32_t)strtoul(end + 1, &end, 10);
    return !*end;
}

static void begin_file(size_t length)
{
    size_t target_size = strlen(jsym_host_arch->bfd.target) + 1;
    struct op_file_header header = {.magic = 0x4F74496A,
                                    .version = 1,
                                    .size = (uint32_t)padded(sizeof header + target_size),
                                    .bfd_arch = bfd_arch_number(),
                                    .bfd_mach = jsym_host_arch->bfd.mach,
                                    .time = (uint64_t)time(NULL)};

    if (!read_bfd_numbers(&header)) {
        jsym_log_fail(&dump_file, "JITSYM_OPROFILE_BFD must be two numbers, such as 8,8");
    } else if (!length) {
        jsym_buffer_put(&op_records, &header, sizeof header);
        jsym_buffer_put(&op_records, jsym_host_arch->bfd.target, target_size);
        write_records();
    }
}

static void put_load(const jitsym_function *function)
{
    const char *name = jitsym_function_name(function);
    uintptr_t code = (uintptr_t)jitsym_function_code(function);
    size_t size = jitsym_function_size(function);
    bool with_code = size <= OP_LARGEST_CODE;
    struct op_load load = {code, with_code ? code : 0, (uint32_t)size, 0};

    put_prefix(OP_LOAD, sizeof load + strlen(name) + 1 + (with_code ? size : 0));
    jsym_buffer_put(&op_records, &load, sizeof load);
    jsym_buffer_put(&op_records, name, strlen(name) + 1);
    void *copy = with_code ? jsym_buffer_extend(&op_records, size) : NULL;
    if (copy)
        jsym_copy_code(copy, jitsym_function_code(function), size);
}

static void put_lines(const void *code, const struct jsym_oprofile_row *rows, size_t count)
{
    struct op_lines lines = {(uintptr_t)code, (uint32_t)count, 0};
    size_t size = sizeof lines;

    for (size_t i = 0; i < count; i++)
        size += sizeof rows[i].address + sizeof rows[i].line + strlen(rows[i].file) + 1;
    if (!count || size > INT32_MAX)
        return;
    put_prefix(OP_LINES, size);
    jsym_buffer_put(&op_records, &lines, sizeof lines);
    for (size_t i = 0; i < count; i++) {
        jsym_buffer_put(&op_records, &rows[i].address, sizeof rows[i].address);
        jsym_buffer_put(&op_records, &rows[i].line, sizeof rows[i].line);
        jsym_buffer_put(&op_records, rows[i].file, strlen(rows[i].file) + 1);
    }
}

static bool load(const jitsym_function *function, const struct jsym_oprofile_row *rows,
                 size_t row_count)
{
    if (!jsym_log_is_open(&dump_file))
        return true;
    put_load(function);
    put_lines(jitsym_function_code(function), rows, row_count);
    write_records();
    return true;
}

static bool unload(const void *code)
{
    uint64_t vma = (uintptr_t)code;

    if (!jsym_log_is_open(&dump_file))
        return true;
    put_prefix(OP_UNLOAD, sizeof vma);
    jsym_buffer_put(&op_records, &vma, sizeof vma);
    write_records();
    return true;
}

static jitsym_status open_op_file(struct jsym_reporter *reporter, jitsym_function_visitor *describe)
{
    dump_file.reporter = reporter;
    dump_file.describe = describe;
    dump_file.fixed_folder = jsym_has_oprofile_agent() ? JSYM_DEFAULT_FOLDER : NULL;
    dump_file.has_other_writers = jsym_has_oprofile_agent();
    return jsym_log_open(&dump_file);
}

static void op_file_follow_fork(void)
{
    jsym_log_follow_fork(&dump_file, NULL);
}

static void close_file(void)
{
    if (jsym_log_is_open(&dump_file)) {
        put_prefix(OP_CLOSE, 0);
        write_records();
    }
    jsym_log_close(&dump_file);
    jsym_buffer_free(&op_records);
}

static void op_file_after_fork(void)
{
    dump_file.has_other_writers = false;
    jsym_log_after_fork(&dump_file);
}

const struct jsym_oprofile_sink jsym_oprofile_file = {
    open_op_file, op_file_follow_fork, load, unload, close_file, op_file_after_fork};
