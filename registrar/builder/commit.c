/* Every commit has two steps: encode without the lock, and then install with it. */
#include "registrar/builder/encode.h"
#include "registrar/support/memory.h"
#include "registrar/support/sized_result.h"

jitsym_status jitsym_commit(jitsym_builder *b, const void *code, size_t size)
{
    jitsym_status status = jsym_check_builder(b, code, size);

    if (!status && !b->closed) {
        uint8_t workspace[JSYM_USUAL_WORKSPACE];
        struct jsym_encoded encoded;
        status = jsym_encode(b, code, size, workspace, &encoded);
        if (!status)
            status = jsym_install(&encoded);
        jsym_free(encoded.allocation);
    }
    jitsym_discard(b);
    return status;
}

jitsym_status jitsym_add(const char *name, const void *code, size_t size)
{
    return jitsym_commit(jitsym_begin(name), code, size);
}

/* Groups --------------------------------------------------------------------------------------- */

static jitsym_status check_group(const jitsym_group *spec, struct jsym_supplement supplement)
{
    if (!jsym_is_understood(spec, sizeof *spec) || spec->flags & ~JITSYM_SHOW_OBJECT ||
        !spec->object != !spec->object_size || (spec->flags && !spec->object) ||
        !supplement.bytes != !supplement.size || (spec->flags && supplement.bytes))
        return JITSYM_ERROR_INVALID_ARGUMENT;
    if (spec->member_count > JITSYM_MAX_GROUP_MEMBERS)
        return JITSYM_ERROR_OUT_OF_RANGE;
    if (spec->object_size > JITSYM_MAX_OBJECT_SIZE || supplement.size > JITSYM_MAX_OBJECT_SIZE)
        return JITSYM_ERROR_OBJECT_TOO_LARGE;
    return JITSYM_OK;
}

/* A builder that was begun while nothing was recorded is passed over, and so not counted. */
static jitsym_status encode_members(const jitsym_group *spec, struct jsym_encoded *encoded,
                                    size_t *count)
{
    uintptr_t end = 0;

    for (size_t i = 0; i < spec->member_count; i++) {
        const jitsym_group_member *member = &spec->members[i];
        jitsym_status status = jsym_check_builder(member->builder, member->code, member->size);
        if (!status && !member->builder->closed)
            status = jsym_encode(member->builder, member->code, member->size, NULL,
                                 &encoded[(*count)++]);
        if (status)
            return status;
        if ((uintptr_t)member->code < end)
            return JITSYM_ERROR_MEMBERS_OVERLAP;
        end = (uintptr_t)member->code + member->size;
    }
    return JITSYM_OK;
}

static jitsym_status commit_group(const jitsym_group *spec, struct jsym_supplement supplement,
                                  jitsym_group_id *id)
{
    struct jsym_encoded *encoded = jsym_malloc((spec->member_count + 1) * sizeof *encoded);
    size_t count = 0;
    jitsym_status status = encoded ? encode_members(spec, encoded, &count) : JITSYM_ERROR_NO_MEMORY;

    if (!status)
        status = jsym_install_group(spec, supplement, encoded, count, id);
    while (count)
        jsym_free(encoded[--count].allocation);
    jsym_free(encoded);
    return status;
}

jitsym_status jitsym_commit_group_with(const jitsym_group *group, const void *supplement,
                                       size_t supplement_size, jitsym_group_id *id)
{
    struct jsym_supplement file = {supplement, supplement_size};
    jitsym_group_id unwanted;

    id = id ? id : &unwanted;
    *id = 0;
    if (!jsym_has_known_size(group, sizeof *group) || (group->member_count && !group->members))
        return JITSYM_ERROR_INVALID_ARGUMENT;
    jitsym_status status = check_group(group, file);
    if (!status)
        status = commit_group(group, file, id);
    for (size_t i = 0; i < group->member_count; i++)
        jitsym_discard(group->members[i].builder);
    return status;
}

jitsym_status jitsym_commit_group(const jitsym_group *group, jitsym_group_id *id)
{
    return jitsym_commit_group_with(group, NULL, 0, id);
}
