#include "registrar/api/install.h"

#include "registrar/api/changes.h"
#include "registrar/api/entry.h"
#include "registrar/core/lock.h"
#include "registrar/core/registry.h"
#include "registrar/core/shared.h"
#include "registrar/core/store.h"
#include "registrar/core/undo.h"
#include "registrar/debugger/originals.h"
#include "registrar/support/memory.h"
#include "registrar/unwind/output.h"

/* Takes the lock as jsym_enter does. Looking for the JIT's own FDEs drops the lock, so that is done
 * before any change. */
static inline jitsym_status enter_for(const struct jsym_encoded *functions, size_t count)
{
    jitsym_status status = JITSYM_OK;

    for (size_t i = 0; i < count && !status && jsym_unwind_may_be_on(); i++)
        if (jsym_left(&functions[i].shape) && !(status = jsym_enter()))
            status = jsym_leave(jsym_look_for_own_fde(functions[i].start));
    return status ? status : jsym_enter();
}

/* Takes references to the files and the shape, and writes the record. Returns false, with none
 * taken, if memory has run out. */
static bool complete_record(const struct jsym_encoded *encoded, jitsym_function *function)
{
    struct jsym_record record = encoded->record;
    uint8_t *out = encoded->room;
    bool has_all = true;

    for (uint32_t file = 0; file < record.file_count && has_all; file++) {
        struct jsym_path path = encoded->paths[file];
        uint32_t id = jsym_shared_acquire(JSYM_SHARED_FILE, encoded->text + path.offset, path.size);
        has_all = id;
        if (id)
            out = jsym_put_uleb(out, id);
    }
    record.file_ids = (struct jsym_cursor){encoded->room, out, false};
    if (has_all && jsym_left(&encoded->shape)) {
        record.shape_id =
            jsym_shared_acquire(JSYM_SHARED_SHAPE, encoded->shape.at, jsym_left(&encoded->shape));
        has_all = record.shape_id;
    }
    if (has_all)
        jsym_function_init(function, encoded->start, encoded->size, out,
                           (uint32_t)(jsym_put_record(out, &record) - out), record.name_length);
    else
        jsym_shared_release(record.file_ids, record.shape_id);
    return has_all;
}

static jitsym_status add_encoded(const struct jsym_encoded *encoded, struct jsym_member *member)
{
    jitsym_function function;

    if (!complete_record(encoded, &function))
        return JITSYM_ERROR_NO_MEMORY;
    jitsym_status status = jsym_prepare_to_overwrite(&function)
                               ? jsym_registry_add(&function, member)
                               : JITSYM_ERROR_NO_MEMORY;
    if (status)
        jsym_release_references(&function);
    return status;
}

jitsym_status jsym_install(const struct jsym_encoded *encoded)
{
    jitsym_status status = enter_for(encoded, 1);

    if (status)
        return status;
    return jsym_leave(jsym_is_dormant() ? JITSYM_OK : add_encoded(encoded, NULL));
}

/* Pieces --------------------------------------------------------------------------------------- */

static jitsym_status add_encoded_pieces(const struct jsym_encoded *pieces, size_t count)
{
    jitsym_function *functions = jsym_malloc(count * sizeof *functions);
    jitsym_status status = JITSYM_ERROR_NO_MEMORY;
    size_t complete = 0;
    size_t prepared = 0;

    while (functions && complete < count &&
           complete_record(&pieces[complete], &functions[complete]))
        complete++;
    while (complete == count && prepared < count && jsym_prepare_to_overwrite(&functions[prepared]))
        prepared++;
    if (prepared == count)
        status = jsym_registry_add_pieces(functions, count);
    while (prepared < count && complete)
        jsym_release_references(&functions[--complete]);
    jsym_free(functions);
    return status;
}

jitsym_status jsym_install_pieces(const struct jsym_encoded *pieces, size_t count)
{
    jitsym_status status = enter_for(pieces, count);

    if (status)
        return status;
    return jsym_leave(jsym_is_dormant() ? JITSYM_OK : add_encoded_pieces(pieces, count));
}

/* Groups --------------------------------------------------------------------------------------- */

static jitsym_status add_members(struct jsym_group *group, const jitsym_group *spec,
                                 const struct jsym_encoded *members, struct jsym_backup **backups)
{
    jitsym_status status = JITSYM_OK;
    jitsym_function overlapped;

    for (size_t i = 0; i < spec->member_count && !status; i++) {
        uintptr_t start = members[i].start;
        uintptr_t end = start + members[i].size;
        group->members[i].is_excluded =
            spec->flags & JITSYM_SHOW_OBJECT && !jsym_store_first(start, end, &overlapped);
        status = jsym_back_up_range(backups, start, end)
                     ? add_encoded(&members[i], &group->members[i])
                     : JITSYM_ERROR_NO_MEMORY;
    }
    return status;
}

static jitsym_status add_group(const jitsym_group *spec, struct jsym_supplement supplement,
                               const struct jsym_encoded *members, jitsym_group_id *id)
{
    size_t shown_size = spec->flags & JITSYM_SHOW_OBJECT ? spec->object_size : supplement.size;
    void *copy = shown_size ? jsym_malloc(shown_size) : NULL;
    struct jsym_group *group =
        copy || !shown_size ? jsym_group_create(spec->member_count, spec->object_size) : NULL;

    if (!group) {
        jsym_free(copy);
        return JITSYM_ERROR_NO_MEMORY;
    }
    group->object = spec->object;
    struct jsym_backup *backups = NULL;
    jitsym_status status = add_members(group, spec, members, &backups);
    group->object = NULL;
    if (status) {
        jsym_free(copy);
        jsym_remove_members(group);
        jsym_object_bytes_added -= group->object_size;
        group->object_size = 0;
    } else {
        *id = group->id;
        group->ended = spec->ended;
        group->context = spec->context;
    }
    jsym_end_backups(backups, status);
    if (!status && copy) {
        group->object = memcpy(copy, supplement.size ? supplement.bytes : spec->object, shown_size);
        group->supplement_size = supplement.size;
        jsym_originals_show(group);
    }
    /* An object of data alone has no last function, so it keeps this reference until it is removed.
     */
    if (status || spec->member_count)
        jsym_group_release(group);
    return status;
}

jitsym_status jsym_install_group(const jitsym_group *spec, struct jsym_supplement supplement,
                                 const struct jsym_encoded *members, size_t count,
                                 jitsym_group_id *id)
{
    bool has_content = count == spec->member_count &&
                       (count || spec->flags & JITSYM_SHOW_OBJECT || supplement.size);
    jitsym_status status = enter_for(members, count);

    if (status)
        return status;
    if (has_content && !jsym_is_dormant())
        return jsym_leave(add_group(spec, supplement, members, id));
    if (spec->ended) {
        jsym_hold_off_cancellation();
        spec->ended(spec->context);
    }
    return jsym_leave(JITSYM_OK);
}
