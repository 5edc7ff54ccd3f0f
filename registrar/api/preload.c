#include "registrar/api/config.h"

/* Loading a new library waits for any dl_iterate_phdr callback, with a lock of the loader's held.
 * If that callback too made a first call to us, it would wait for that lock. */
__attribute__((constructor(102))) static void preload_libraries(void)
{
    jsym_config_preload();
}
