#include "registrar/lookup/pages.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux reads the new mask before it refuses the request, so this changes nothing. Every sandbox
 * allows the call, and it needs no descriptor. A mask at address 0 would mean "none". */
bool jsym_probe_page(struct jsym_pages *pages, uintptr_t address)
{
    enum { NO_SUCH_REQUEST = -1, MASK_SIZE = 8 };
    uintptr_t last_word = (address | (JSYM_PAGE_SIZE - 1)) - (MASK_SIZE - 1);
    int saved_errno = errno;
    bool is_readable =
        syscall(SYS_rt_sigprocmask, NO_SUCH_REQUEST, last_word, NULL, MASK_SIZE) != 0 &&
        errno == EINVAL;

    errno = saved_errno;
    if (is_readable)
        jsym_trust_page(pages, address);
    return is_readable;
}
