/* A fixed series of events at fixed addresses. With the argument "fork", a child adds one more. */
#include "testsuite/lib/jit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARENA ((uint8_t *)0x20000000)
#define UNMAPPED ((uint8_t *)0x30000000)

static void add_in_child(void)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        require_ok(jitsym_add("childs", ARENA + 0x400, 1));
        exit(EXIT_SUCCESS);
    }
    require(waitpid(child, &status, 0) == child && status == 0, "the child");
}

int main(int argc, char **argv)
{
    require(mmap(ARENA, JIT_PAGE, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == ARENA,
            "mmap");
    memset(ARENA, 0x90, JIT_PAGE); /* nop */
    ARENA[0] = 0x53;               /* push rbx */
    ARENA[12] = 0x5b;              /* pop rbx */
    ARENA[29] = 0xc3;              /* ret */

    jitsym_builder *b = jitsym_begin("lines");
    jitsym_line(b, 0, "/src/a.js", 5, 1);
    jitsym_line(b, 4, "/src/a.js", 5, 9);
    jitsym_line(b, 12, "/src/a.js", 7, 0);
    jitsym_line(b, 20, NULL, 0, 0);
    jitsym_line(b, 24, "/src/a.js", 6, 0);
    require_ok(jitsym_commit(b, ARENA, 30));

    b = jitsym_begin("two, ../files");
    jitsym_line(b, 2, "/src/a.js", 10, 0);
    jitsym_line(b, 4, "/src/b.js", 1, 0);
    jitsym_line(b, 6, "/src/b.js", 2, 0);
    jitsym_line(b, 9, "/src/a.js", 11, 0);
    require_ok(jitsym_commit(b, ARENA + 0x100, 16));

    require_ok(jitsym_add("unreadable", UNMAPPED, 3));
    memcpy(ARENA + 0x200, ARENA, 30);
    require_ok(jitsym_move(ARENA, ARENA + 0x200));
    require_ok(jitsym_remove(UNMAPPED));
    require_ok(jitsym_add("usurper", ARENA + 0x108, 2));

    if (argc == 2 && strcmp(argv[1], "fork") == 0)
        add_in_child();
    return EXIT_SUCCESS;
}
