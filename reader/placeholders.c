#include "reader/placeholders.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[256];
static pid_t folder_maker;

const char *jsym_placeholder_folder(void)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-";
    const char *parent = getenv("TMPDIR");
    unsigned long long secret; /* so that nobody else can make the folder first */

    if (*folder)
        return folder;
    if (getrandom(&secret, sizeof secret, GRND_NONBLOCK) != sizeof secret)
        return NULL;
    if (!parent || *parent != '/' || parent[strspn(parent, plain)] ||
        strlen(parent) > sizeof folder - 32)
        parent = "/tmp";
    snprintf(folder, sizeof folder, "%s/jitsym-reader-%016llx", parent, secret);
    return folder;
}

/* `path` comes from the debugged program, so it must not lead out of the folder. */
static bool make_file_and_parents(char *path)
{
    int depth = 0;

    for (char *name = path + strlen(folder) + 1, *end; (end = strchr(name, '/')); name = end + 1) {
        *end = '\0';
        if (strcmp(name, "..") == 0)
            depth--;
        else if (*name && strcmp(name, ".") != 0)
            depth++;
        if (depth < 0)
            return false;
        mkdir(path, S_IRWXU);
        *end = '/';
    }
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    if (file >= 0)
        close(file);
    return file >= 0;
}

bool jsym_make_placeholder(const char *path)
{
    char placeholder[PATH_MAX];
    struct stat status;

    if (!jsym_placeholder_folder() ||
        snprintf(placeholder, PATH_MAX, "%s%s", folder, path) >= PATH_MAX)
        return false;
    if (!folder_maker && mkdir(folder, S_IRWXU) == 0)
        folder_maker = getpid();
    if (!folder_maker)
        return false;
    /* The name may be taken by a folder, which GDB cannot open. */
    return stat(placeholder, &status) == 0 ? S_ISREG(status.st_mode)
                                           : make_file_and_parents(placeholder);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

__attribute__((destructor)) static void remove_folder(void)
{
    if (folder_maker == getpid())
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
