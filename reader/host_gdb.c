#include "reader/host_gdb.h"

#include "format/compact.h"
#include "reader/placeholders.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define VERSION(major, minor) ((major)*100 + (minor))

enum {
    /* From here on, a reader's line table trips an internal error over sect_index_text. */
    FIRST_WITH_BROKEN_LINES = VERSION(14, 0),
    /* The first that we have seen free of that, and of 13's crash on a file that it cannot open. */
    FIRST_SOUND = VERSION(16, 3)
};

void jsym_notify_user(enum jsym_notice notice)
{
    static const char *const texts[JSYM_NOTICE_COUNT] = {
        [JSYM_NOTICE_DAMAGED] = "a compact symfile is damaged, so some functions will be missing.",
        [JSYM_NOTICE_TOO_NEW] = "the program uses a newer jitsym than this reader, so only names "
                                "will show. Load the reader that came with it.",
        [JSYM_NOTICE_NO_MEMORY] = "out of memory, so some functions will be missing.",
        [JSYM_NOTICE_NO_LINES] =
            "source lines are withheld, because GDB 14 and 15 crash on a reader's line tables. "
            "To get them, run the program with JITSYM=gdb, or use GDB 16.3 or later.",
        [JSYM_NOTICE_MISSING_SOURCE] =
            "the lines of source files that cannot be opened are withheld, because this GDB would "
            "crash on them. To get them, run the program with JITSYM=gdb, or use GDB 16.3 or "
            "later."};
    static bool given[JSYM_NOTICE_COUNT];

    if (!given[notice])
        fprintf(stderr, "jitsym-reader: %s\n", texts[notice]);
    given[notice] = true;
}

/* The reader interface does not tell, and GDB exports no symbol that does, so ask its executable.
 * The first line ends in the version: "GNU gdb (Debian 13.1-3) 13.1". Returns 0 if unknown. */
static long ask_version(void)
{
    char text[256] = "";
    snprintf(text, sizeof text, "/proc/%ld/exe --version", (long)getpid());
    FILE *answer = popen(text, "re");

    if (!answer)
        return 0;
    if (!fgets(text, sizeof text, answer))
        text[0] = '\0';
    while (fgetc(answer) != EOF)
        continue;
    pclose(answer);

    char *number = strrchr(text, ' ');
    long major = number ? strtol(number, &number, 10) : 0;
    return major > 0 && major < 1000 && *number == '.'
               ? VERSION(major, strtol(number + 1, NULL, 10) % 100)
               : 0;
}

static long gdb_version(void)
{
    static long version;

    if (!version)
        version = ask_version();
    if (!version)
        version = FIRST_WITH_BROKEN_LINES; /* assume the worst */
    return version;
}

static bool can_open(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, R_OK) == 0;
}

static bool join(const char *directory, const char *path, char buffer[PATH_MAX])
{
    return *directory == '/' && snprintf(buffer, PATH_MAX, "%s/%s", directory, path) < PATH_MAX;
}

/* A reader's symbol table has no directory, so a relative path has to be made whole. */
static const char *find_source(struct jsym_source_file file, char buffer[PATH_MAX])
{
    char gdb_directory[PATH_MAX];

    if (join(file.directory, file.path, buffer) && can_open(buffer))
        return buffer;
    if (gdb_version() >= FIRST_SOUND || *file.path == '/')
        return file.path;
    return getcwd(gdb_directory, PATH_MAX) && join(gdb_directory, file.path, buffer) ? buffer
                                                                                     : NULL;
}

static bool gdb_sees_placeholders;

const char *jsym_name_for_lines(struct jsym_source_file file, char buffer[PATH_MAX])
{
    if (gdb_version() >= FIRST_WITH_BROKEN_LINES && gdb_version() < FIRST_SOUND) {
        jsym_notify_user(JSYM_NOTICE_NO_LINES);
        return NULL;
    }
    const char *name = find_source(file, buffer);
    if (gdb_version() >= FIRST_SOUND ||
        (name && ((gdb_sees_placeholders && jsym_make_placeholder(name)) || can_open(name))))
        return name;
    jsym_notify_user(JSYM_NOTICE_MISSING_SOURCE);
    return NULL;
}

const char *jsym_name_for_no_lines(void)
{
    /* In GDB 13 even `info sources` crashes on a name that does not open. This one always does. */
    return gdb_version() < FIRST_SOUND ? "/proc/self/comm" : "<jit>";
}

bool jsym_gdb_finds_blocks_by_name(void)
{
    return gdb_version() >= VERSION(18, 0);
}

/* GDB's own copy of a line table, in 13.1 to 18.1. */
struct line_table_in_gdb {
    int count;
    struct {
        int line;
        uint8_t flags;
        uint64_t pc;
    } rows[];
};

static bool is_copy_of(const struct line_table_in_gdb *table, const struct gdb_line_mapping *rows,
                       int count)
{
    bool same = table->count == count;
    for (int i = 0; same && i < count; i++)
        same = table->rows[i].line == rows[i].line && table->rows[i].pc == rows[i].pc;
    return same;
}

/* GDB 13.1 to 18.1 leave each row's prologue-end flag as malloc left it, which moves breakpoints at
 * random, and the interface cannot set it, nor the statement flag. So find GDB's copy, as the
 * pointer that this call stores in the symtab, and set the flags there, but only if every other
 * field is where we expect it. */
void jsym_add_line_table(struct gdb_symbol_callbacks *gdb, struct gdb_symtab *symtab,
                         struct gdb_line_mapping *rows, const bool *is_statement, int count)
{
    enum { WORDS = 4, IS_STATEMENT = 1 };
    struct line_table_in_gdb *before[WORDS];
    struct line_table_in_gdb *after[WORDS];

    memcpy(before, symtab, sizeof before);
    gdb->line_mapping_add(gdb, symtab, count, rows);
    memcpy(after, symtab, sizeof after);

    struct line_table_in_gdb *table = after[2];
    after[2] = NULL;
    if (!table || memcmp(before, after, sizeof before) != 0 || !is_copy_of(table, rows, count))
        return;
    for (int i = 0; i < count; i++)
        table->rows[i].flags = is_statement[i] ? IS_STATEMENT : 0;
}

/* Only GDB's Python, if it has one, lets us run a command. */
static bool run_python(const char *program)
{
    int (*is_initialized)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    int (*lock)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
    void (*unlock)(int) = (void (*)(int))dlsym(RTLD_DEFAULT, "PyGILState_Release");
    int (*run)(const char *) = (int (*)(const char *))dlsym(RTLD_DEFAULT, "PyRun_SimpleString");

    if (!is_initialized || !lock || !unlock || !run || !is_initialized())
        return false;
    int lock_state = lock();
    bool has_run = run(program) == 0;
    unlock(lock_state);
    return has_run;
}

/* This cannot wait until a file needs it, as no command may run while GDB reads a symfile. The user
 * may reset the source path, so it is seen to at each prompt. */
void jsym_add_placeholders_to_source_path(void)
{
    char program[PATH_MAX];

    if (gdb_sees_placeholders || !jsym_placeholder_folder())
        return;
    snprintf(program, sizeof program,
             "exec('''\n"
             "import gdb\n"
             "def add(folder='%s'):\n"
             "    try:\n"
             "        if folder in gdb.parameter('directories'):\n"
             "            return\n"
             "    except UnicodeError:\n"
             "        pass\n"
             "    gdb.execute('directory ' + folder, to_string=True)\n"
             "if gdb.VERSION.split('.')[0].endswith('13'):\n"
             "    add()\n"
             "    gdb.events.before_prompt.connect(add)\n"
             "''', {})",
             jsym_placeholder_folder());
    gdb_sees_placeholders = run_python(program);
}

/* GDB takes a compact symfile for plain ELF if no reader is loaded, and only jit-reader-unload
 * makes it read one again. GDB does not count us as loaded yet, so this loads, unloads and loads
 * us. On the way, GDB would disable each breakpoint whose function is not back yet, and it loses
 * the line that it showed last. None of it is needed beside DWARF symfiles, or for loads that
 * jitsym.py marks. */
void jsym_make_gdb_reread_symfiles(void)
{
    static const char before_path[] =
        "exec('''\n"
        "import gdb, os, re\n"
        "def run(command):\n"
        "    return gdb.execute(command, to_string=True)\n"
        "def reread(load):\n"
        "    files = re.findall('(?m)^0x[0-9a-f]+ +(0x[0-9a-f]+)', run('maint info jit'))\n"
        "    read = gdb.selected_inferior().read_memory\n"
        "    magics = {bytes(read(int(file, 16) + 64, 8)) for file in files}\n"
        "    if b'" JSYM_MAGIC_COMPACT "' not in magics or b'" JSYM_MAGIC_DWARF "' in magics:\n"
        "        return\n"
        "    row = '(?m)^([0-9]+) +(?:(?:hw )?breakpoint|dprintf) +[a-z]+ +y '\n"
        "    count = '.*(?:\\\\n\\\\t(?:disable after [a-z]+ ([0-9]+))?.*)*'\n"
        "    enabled = re.findall(row + count, run('info breakpoints'))\n"
        "    try:\n"
        "        for number, _ in enabled:\n"
        "            run('disable ' + number)\n"
        "        for command in load, 'jit-reader-unload', load:\n"
        "            run(command)\n"
        "    finally:\n"
        "        for number, hits in enabled:\n"
        "            run(('enable count ' + hits if hits else 'enable') + ' ' + number)\n"
        "    run('frame')\n"
        "try:\n"
        "    if not gdb.convenience_variable('_jitsym_reloading'):\n"
        "        reread('jit-reader-load ' + os.fsdecode(bytes.fromhex('";
    static const char after_path[] = "')))\n"
                                     "except (gdb.error, UnicodeError):\n"
                                     "    pass\n"
                                     "''', {})";
    static bool reentered;
    char program[sizeof before_path + 2 * (size_t)PATH_MAX + sizeof after_path];
    Dl_info self;

    if (reentered || !dladdr(&reentered, &self) ||
        strcspn(self.dli_fname, "\n") != strnlen(self.dli_fname, PATH_MAX))
        return;
    char *end = stpcpy(program, before_path);
    for (const char *c = self.dli_fname; *c; c++)
        end += sprintf(end, "%02x", (unsigned char)*c);
    memcpy(end, after_path, sizeof after_path);

    reentered = true;
    run_python(program);
    reentered = false;
}
