/* A VTune collector that does nothing, so that only jitsym's part is timed. */

unsigned Initialize(void)
{
    return 1;
}

unsigned NotifyEvent(unsigned event, void *data)
{
    (void)event;
    (void)data;
    return 1;
}
