/* A plugin that calls jitsym while the loader's lock is held. */

void in_constructor(void);

__attribute__((constructor)) static void start(void)
{
    in_constructor();
}
