#include "registrar/backtrace/walk.h"

#include "registrar/backtrace/interpreter.h"
#include "registrar/backtrace/native.h"
#include "registrar/lookup/copies.h"

void jsym_begin_walk(struct jsym_walk *walk)
{
    memset(walk, 0, offsetof(struct jsym_walk, machine));
    walk->is_interrupted = true;
    jsym_trust_page(&walk->pages, (uintptr_t)__builtin_frame_address(0));
    jsym_trust_page(&walk->pages, (uintptr_t)(walk + 1) - 1); /* next to the caller's frame */
}

bool jsym_walk_from_context(struct jsym_walk *walk, const void *context)
{
    jsym_begin_walk(walk);
    return jsym_read_context(&walk->frame, (uintptr_t)context, &walk->pages);
}

jitsym_status jsym_leave_own_frame(struct jsym_walk *walk)
{
    return jsym_step_native(walk) ? JITSYM_ERROR_NO_UNWIND_RULES : JITSYM_OK;
}

static jitsym_status step_any_frame(struct jsym_walk *walk, jitsym_frame_kind *kind)
{
    struct jsym_frame_rules rules;
    jitsym_status status = jsym_find_rules((uintptr_t)walk->frame.pc, &rules);

    if (status && status != JITSYM_ERROR_NO_UNWIND_RULES) {
        *kind = JITSYM_FRAME_NATIVE;
        return jsym_step_native(walk);
    }
    *kind = JITSYM_FRAME_GENERATED;
    walk->is_interrupted = false;
    return status ? status : jsym_step_by(&rules, &walk->frame, &walk->pages);
}

/* For the frame that the walk has just left. Each guest uses up one of `frames_left`. Returns
 * whether the visitor has stopped the walk. */
static bool visit_guests(struct jsym_walk *walk, struct jsym_host_frame *host,
                         uint32_t *frames_left, jitsym_frame_visitor *visit, void *data)
{
    jitsym_stack_frame frame;

    host->cfa = walk->frame.registers[jsym_host_arch->stack_pointer];
    host->return_address = (uintptr_t)walk->frame.pc + 1;
    if (!jsym_find_guests(&walk->guests, host, &walk->pages))
        return false;
    walk->started_cie = NULL; /* the guests have taken the machine's place */
    for (; *frames_left && jsym_next_guest(&walk->guests, &walk->pages, &frame); --*frames_left)
        if (frame.name && visit(data, &frame))
            return true;
    return false;
}

jitsym_status jsym_walk_frames(struct jsym_walk *walk, jitsym_frame_visitor *visit, void *data)
{
    const uintptr_t *sp = &walk->frame.registers[jsym_host_arch->stack_pointer];
    const uintptr_t *fp = &walk->frame.registers[jsym_host_arch->frame_pointer];
    bool has_interpreters = jsym_has_interpreters();
    uint32_t frames_left = JITSYM_MAX_FRAMES;
    /* Brent's method finds a circle: each frame is compared with one at a power of two. */
    const void *earlier_pc = NULL;
    uintptr_t earlier_sp = 0;

    if (!jsym_lookup_is_on())
        return JITSYM_ERROR_LOOKUP_IS_OFF;
    for (uint32_t depth = 0; frames_left; depth++, frames_left--) {
        jitsym_stack_frame frame = {.pc = walk->frame.pc};
        struct jsym_host_frame host = {.stack_pointer = *sp, .frame_pointer = *fp};

        if (!(depth & (depth - 1))) {
            earlier_pc = frame.pc;
            earlier_sp = *sp;
        }
        jitsym_status status = step_any_frame(walk, &frame.kind);
        if (has_interpreters && !status && !walk->is_interrupted &&
            visit_guests(walk, &host, &frames_left, visit, data))
            return JITSYM_OK;
        if (!frames_left)
            break;
        if (visit(data, &frame) || status == JITSYM_ERROR_NO_CALLER)
            return JITSYM_OK;
        if (status)
            return status;
        if (walk->frame.pc == earlier_pc && *sp == earlier_sp)
            return JITSYM_ERROR_BAD_FRAME;
    }
    return JITSYM_ERROR_TOO_MANY_FRAMES;
}

__attribute__((noinline)) jitsym_status jitsym_backtrace(const void *context,
                                                         jitsym_frame_visitor *visit, void *data)
{
    struct jsym_walk walk;

    if (!visit || (context && !jsym_walk_from_context(&walk, context)))
        return JITSYM_ERROR_INVALID_ARGUMENT;
    jitsym_status status = context ? JITSYM_OK : jsym_walk_from_caller(&walk);
    return status ? status : jsym_walk_frames(&walk, visit, data);
}
