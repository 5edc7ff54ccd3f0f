/* A plugin that holds the static library. Its timer is too slow to take a sample. */
#include <jitsym/profile.h>

int start_profile(void);

int start_profile(void)
{
    return jitsym_start_sampling(1) || jitsym_configure("folded");
}
