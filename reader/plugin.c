/* jitsym-reader.so: the GDB JIT reader for compact symfiles. */
#include "reader/host_gdb.h"
#include "reader/symbols.h"
#include "reader/unwind.h"

#pragma GCC visibility push(default)
GDB_DECLARE_GPL_COMPATIBLE_READER
#pragma GCC visibility pop

static struct jsym_code_map code_map;
static bool is_active;

static enum gdb_status read_symfile(struct gdb_reader_funcs *self, struct gdb_symbol_callbacks *gdb,
                                    void *bytes, long size)
{
    return jsym_read_symbols(self->priv_data, gdb, bytes, (size_t)size) ? GDB_SUCCESS : GDB_FAIL;
}

static enum gdb_status unwind(struct gdb_reader_funcs *self, struct gdb_unwind_callbacks *gdb)
{
    return jsym_unwind_frame(self->priv_data, gdb) ? GDB_SUCCESS : GDB_FAIL;
}

static struct gdb_frame_id get_frame_id(struct gdb_reader_funcs *self,
                                        struct gdb_unwind_callbacks *gdb)
{
    return jsym_frame_id(self->priv_data, gdb);
}

/* The code map stays: jitsym.py unloads and loads the reader while GDB keeps its symfiles. */
static void destroy(struct gdb_reader_funcs *self)
{
    (void)self;
    is_active = false;
}

/* For jitsym.py: GDB has no command that tells which reader it holds. */
__attribute__((visibility("default"))) int jitsym_reader_is_active(void)
{
    return is_active;
}

__attribute__((visibility("default"))) struct gdb_reader_funcs *gdb_init_reader(void)
{
    static struct gdb_reader_funcs reader = {
        GDB_READER_INTERFACE_VERSION, &code_map, read_symfile, unwind, get_frame_id, destroy};

    jsym_add_placeholders_to_source_path();
    jsym_make_gdb_reread_symfiles();
    is_active = true;
    return &reader;
}
