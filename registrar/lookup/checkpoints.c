#include "registrar/lookup/checkpoints.h"

/* A copy has one for each whole stretch. Where the rows end early, the last one is repeated. */
struct line_checkpoint {
    struct jsym_line row;
    uint32_t bytes_read;
};

struct rule_checkpoint {
    struct jsym_rule_reader reader;
    struct jsym_frame_rules rules; /* with the reader's last rule applied */
};

enum { CHECKPOINT_ALIGNMENT = _Alignof(struct rule_checkpoint) };

static size_t rule_checkpoint_count(const struct jsym_shared *shape)
{
    return shape ? shape->length / JSYM_RULE_STRETCH : 0;
}

static struct rule_checkpoint *rule_checkpoints_of(const struct jsym_copy *copy)
{
    const uint8_t *end = copy->function.record + copy->function.record_length;
    return (struct rule_checkpoint *)(end + -(uintptr_t)end % CHECKPOINT_ALIGNMENT);
}

static struct line_checkpoint *line_checkpoints_of(const struct jsym_copy *copy)
{
    return (void *)(rule_checkpoints_of(copy) + rule_checkpoint_count(copy->shape));
}

static struct jsym_rule_reader read_copied_rules(const struct jsym_copy *copy)
{
    return jsym_read_rules(jsym_host_arch,
                           jsym_cursor_over(copy->shape->value, copy->shape->length),
                           jsym_function_record(&copy->function).gaps);
}

/* Setting them --------------------------------------------------------------------------------- */

size_t jsym_checkpoint_bytes(const jitsym_function *function)
{
    const struct jsym_shared *shape =
        function->shape_id ? jsym_shared_item(function->shape_id) : NULL;
    size_t bytes = rule_checkpoint_count(shape) * sizeof(struct rule_checkpoint) +
                   jsym_line_checkpoints(function) * sizeof(struct line_checkpoint);

    return bytes ? bytes + CHECKPOINT_ALIGNMENT - 1 : 0;
}

static void set_line_checkpoints(struct jsym_copy *copy)
{
    struct jsym_record record = jsym_function_record(&copy->function);
    struct jsym_line_reader lines = jsym_read_lines(&record);
    struct line_checkpoint last = {0};
    bool more = true;

    for (size_t i = 0; i < jsym_line_checkpoints(&copy->function); i++) {
        while (more && last.bytes_read < (i + 1) * JSYM_LINE_STRETCH) {
            more = jsym_next_line(&lines);
            if (more)
                last = (struct line_checkpoint){lines.row,
                                                (uint32_t)(lines.program.at - record.lines.at)};
        }
        line_checkpoints_of(copy)[i] = last;
    }
}

static void set_rule_checkpoints(struct jsym_copy *copy)
{
    struct rule_checkpoint last = {.reader = read_copied_rules(copy)};

    jsym_entry_rules(jsym_host_arch, &last.rules);
    for (size_t i = 0; i < rule_checkpoint_count(copy->shape); i++) {
        const uint8_t *goal = copy->shape->value + (i + 1) * JSYM_RULE_STRETCH;
        while (last.reader.phrase.at < goal && jsym_next_rule(&last.reader))
            jsym_apply_rule(jsym_host_arch, &last.rules, last.reader.rule);
        rule_checkpoints_of(copy)[i] = last;
    }
}

void jsym_set_checkpoints(struct jsym_copy *copy)
{
    set_line_checkpoints(copy);
    if (copy->shape)
        set_rule_checkpoints(copy);
}

/* Using them ----------------------------------------------------------------------------------- */

/* How many checkpoints lie at or below `offset`. Their offsets are `stride` bytes apart. */
static size_t checkpoints_up_to(const uint32_t *first, size_t stride, size_t count, uint32_t offset)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = (low + count) / 2;
        if (*(const uint32_t *)((const char *)first + middle * stride) <= offset)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

bool jsym_skip_lines(const struct jsym_copy *copy, uint32_t offset, struct jsym_line_reader *lines)
{
    const struct line_checkpoint *all = line_checkpoints_of(copy);
    size_t passed = checkpoints_up_to(&all->row.offset, sizeof *all,
                                      jsym_line_checkpoints(&copy->function), offset);

    if (!passed)
        return false;
    lines->row = all[passed - 1].row;
    lines->program.at += all[passed - 1].bytes_read;
    return true;
}

bool jsym_copy_rules_at(const struct jsym_copy *copy, uint32_t offset,
                        struct jsym_frame_rules *rules)
{
    size_t count = rule_checkpoint_count(copy->shape);
    const struct rule_checkpoint *all = count ? rule_checkpoints_of(copy) : NULL;
    size_t passed =
        all ? checkpoints_up_to(&all->reader.rule.offset, sizeof *all, count, offset) : 0;

    if (!passed)
        return jsym_rules_at(jsym_host_arch, read_copied_rules(copy), offset, rules);
    *rules = all[passed - 1].rules;
    return jsym_advance_rules(jsym_host_arch, all[passed - 1].reader, offset, rules);
}
