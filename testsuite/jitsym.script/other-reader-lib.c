/* Somebody else's JIT reader, which declines everything. */
#include <gdb/jit-reader.h>
#include <stddef.h>

GDB_DECLARE_GPL_COMPATIBLE_READER

static enum gdb_status decline_symfile(struct gdb_reader_funcs *self,
                                       struct gdb_symbol_callbacks *gdb, void *bytes, long size)
{
    (void)self, (void)gdb, (void)bytes, (void)size;
    return GDB_FAIL;
}

static enum gdb_status decline_frame(struct gdb_reader_funcs *self,
                                     struct gdb_unwind_callbacks *gdb)
{
    (void)self, (void)gdb;
    return GDB_FAIL;
}

static void destroy(struct gdb_reader_funcs *self)
{
    (void)self;
}

struct gdb_reader_funcs *gdb_init_reader(void)
{
    static struct gdb_reader_funcs reader = {
        GDB_READER_INTERFACE_VERSION, NULL, decline_symfile, decline_frame, NULL, destroy};
    return &reader;
}
