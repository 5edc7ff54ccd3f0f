/* A VTune collector that counts the methods which it has been given and not yet lost.
 * Under its soname, it is also a libopagent that does nothing. */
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

void *op_open_agent(void)
{
    return &live_methods;
}

int op_close_agent(void)
{
    return 0;
}

int op_write_native_code(void) __attribute__((alias("op_close_agent")));
int op_write_debug_line_info(void) __attribute__((alias("op_close_agent")));
int op_unload_native_code(void) __attribute__((alias("op_close_agent")));
