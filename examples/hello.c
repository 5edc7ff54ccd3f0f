/* Try: gdb -ex 'break greet' -ex run -ex backtrace build/examples/hello */
#include <jitsym.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static void greet(void)
{
    puts("Hello from C, called by generated code");
}

int main(void)
{
    static const unsigned char bytes[] = {0x53, 0xff, 0xd7, 0x5b, 0xc3};
    int access = PROT_READ | PROT_WRITE | PROT_EXEC;
    void *code = mmap(NULL, sizeof bytes, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED) {
        perror("mmap");
        return 1;
    }
    memcpy(code, bytes, sizeof bytes);

    jitsym_builder *b = jitsym_begin("generated");
    jitsym_line(b, 0, __FILE__, __LINE__, 0); /* 0: push rbx */
    jitsym_cfa(b, 1, JITSYM_X86_64_RSP, 16);
    jitsym_saved(b, 1, JITSYM_X86_64_RBX, -16);
    jitsym_line(b, 1, __FILE__, __LINE__, 0); /* 1: call rdi */
    jitsym_line(b, 3, __FILE__, __LINE__, 0); /* 3: pop rbx; 4: ret */
    jitsym_cfa(b, 4, JITSYM_X86_64_RSP, 8);
    jitsym_restored(b, 4, JITSYM_X86_64_RBX);
    jitsym_status status = jitsym_commit(b, code, sizeof bytes);
    if (status != JITSYM_OK)
        fprintf(stderr, "jitsym: %s\n", jitsym_strerror(status));

    ((void (*)(void (*)(void)))(uintptr_t)code)(greet);

    jitsym_remove(code);
    munmap(code, sizeof bytes);
    return status != JITSYM_OK;
}
