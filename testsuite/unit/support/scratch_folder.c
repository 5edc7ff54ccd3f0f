#include "testsuite/unit/support/scratch_folder.h"

#include "testsuite/unit/support/require.h"

#include <ftw.h>
#include <limits.h>
#include <unistd.h>

static char folder[] = "/tmp/jitsym-test-XXXXXX";
static pid_t owner;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status;
    (void)type;
    (void)where;
    return remove(path);
}

static void remove_folder(void)
{
    if (getpid() == owner)
        nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void use_scratch_folder(void)
{
    REQUIRE(mkdtemp(folder), "cannot make a folder");
    setenv("JITSYM_DIR", folder, 1);
    owner = getpid();
    atexit(remove_folder);
}

const char *scratch_path(const char *format, pid_t pid)
{
    static char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/", folder);

    snprintf(path + length, sizeof path - (size_t)length, format, (int)pid);
    return path;
}

char *read_scratch_file(const char *format, pid_t pid, size_t *size)
{
    FILE *file = fopen(scratch_path(format, pid), "rb");
    struct stat status;

    REQUIRE(file && fstat(fileno(file), &status) == 0, "cannot open %s", scratch_path(format, pid));
    char *bytes = zeroed((size_t)status.st_size + 1, 1);
    *size = fread(bytes, 1, (size_t)status.st_size, file);
    fclose(file);
    return bytes;
}
