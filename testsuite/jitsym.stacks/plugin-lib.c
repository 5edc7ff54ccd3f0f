/* A library that comes and goes. */
void call_from_plugin(void (*callee)(void));

static void plugin_helper(void (*callee)(void)) __asm__("_Z13plugin_helperv");

static void plugin_helper(void (*callee)(void))
{
    callee();
}

void call_from_plugin(void (*callee)(void))
{
    plugin_helper(callee);
}
