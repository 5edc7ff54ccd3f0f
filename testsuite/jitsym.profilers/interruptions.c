/* Usage: interruptions SCENARIO. Something happens to OProfile's file between two functions. */
#include "testsuite/lib/jit.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define CODE ((uint8_t *)0x30000000)

enum { END_OF_TAKEN = 600 };

static int converter = -1;
static off_t size_when_locked;
static int pauses_until_unlock;
static int pauses;
static FILE *own_file;

/* Takes the place of libc's, so that the test goes by pauses and not by the clock. */
int nanosleep(const struct timespec *duration, struct timespec *left)
{
    (void)duration;
    (void)left;
    require(lseek(converter, 0, SEEK_END) == size_when_locked, "no write during the copy");
    if (++pauses == pauses_until_unlock)
        close(converter);
    return 0;
}

static void lock_as_the_converter(int duration)
{
    const char *folder = getenv("JITSYM_DIR");
    char *path;

    require(asprintf(&path, "%s/.oprofile/jitdump/%d.dump", folder ? folder : "/tmp", getpid()) > 0,
            "asprintf");
    converter = open(path, O_RDONLY);
    require(flock(converter, LOCK_EX | LOCK_NB) == 0, "flock");
    size_when_locked = lseek(converter, 0, SEEK_END);
    pauses_until_unlock = duration;
    free(path);
}

static void take_every_descriptor(void)
{
    for (int fd = STDERR_FILENO + 1; fd < END_OF_TAKEN; fd++)
        close(fd);
    own_file = tmpfile();
    require(own_file != NULL, "tmpfile");
    for (int fd = fileno(own_file) + 1; fd < END_OF_TAKEN; fd++)
        require(dup(fileno(own_file)) == fd, "dup");
}

int main(int argc, char **argv)
{
    require(argc == 2, "a scenario");
    require_ok(jitsym_configure("oprofile"));
    require_ok(jitsym_add("first", CODE, 1));
    if (strcmp(argv[1], "again") == 0) {
        require_ok(jitsym_configure("off"));
        require_ok(jitsym_configure("oprofile"));
    } else if (strcmp(argv[1], "daemon") == 0) {
        take_every_descriptor();
    } else {
        lock_as_the_converter(strcmp(argv[1], "stuck") == 0 ? 0 : 3);
    }
    require_ok(jitsym_add("second", CODE + 1, 1));
    require_ok(jitsym_configure("off"));

    require(!own_file || lseek(fileno(own_file), 0, SEEK_END) == 0, "an untouched file");
    for (int fd = 0; own_file && fd < END_OF_TAKEN; fd++)
        require(fcntl(fd, F_GETFD) == 0, "an open descriptor");
    printf("%d pauses\n", pauses);
    return EXIT_SUCCESS;
}
