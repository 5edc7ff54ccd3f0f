/* A VTune collector that counts the methods which it has been given and not yet lost. */
enum { LOAD = 13, UNLOAD = 14 };

long live_methods;

unsigned Initialize(void)
{
    return 1;
}

unsigned NotifyEvent(unsigned event, const void *data)
{
    (void)data;
    live_methods += (event == LOAD) - (event == UNLOAD);
    return 1;
}
