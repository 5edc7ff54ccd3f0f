#include "format/eh_frame.h"

enum { POINTER_FORMAT = 0x0f, POINTER_IS_SIGNED = 0x08, POINTER_BASE = 0x70 };

/* A CIE is read again for its FDEs, so nothing before its instructions may take long. */
enum { LONGEST_AUGMENTATION = 8 };

/* Pointers ------------------------------------------------------------------------------------- */

/* 0 for a format that has no fixed size. */
static size_t pointer_size(unsigned encoding)
{
    switch (encoding & POINTER_FORMAT & ~POINTER_IS_SIGNED) {
    case DW_EH_PE_udata2:
        return 2;
    case DW_EH_PE_udata4:
        return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
        return 8;
    default:
        return 0;
    }
}

/* Whether it is direct, and either absolute or relative to `base`. */
static bool is_known_encoding(unsigned encoding, unsigned base)
{
    unsigned rest = encoding & ~(unsigned)POINTER_FORMAT;

    return pointer_size(encoding) && (rest == DW_EH_PE_absptr || rest == base);
}

static uint64_t get_stored_value(struct jsym_cursor *cursor, unsigned encoding)
{
    size_t size = pointer_size(encoding);
    uint64_t sign = size && encoding & POINTER_IS_SIGNED ? UINT64_C(1) << (8 * size - 1) : 0;

    return (jsym_get_fixed(cursor, size) ^ sign) - sign;
}

static uint64_t pointer_base(const struct jsym_eh_frame *table, const struct jsym_cursor *field,
                             unsigned encoding)
{
    if ((encoding & POINTER_BASE) == DW_EH_PE_pcrel)
        return table->base + (uint64_t)(field->at - table->bytes);
    return (encoding & POINTER_BASE) == DW_EH_PE_textrel ? table->base : 0;
}

uint64_t jsym_get_code_address(const struct jsym_eh_frame *table, const struct jsym_cie *cie,
                               struct jsym_cursor *cursor)
{
    uint64_t base = pointer_base(table, cursor, cie->address_encoding);

    return base + get_stored_value(cursor, cie->address_encoding);
}

/* A stored zero is null, whatever it would count from. */
static uint64_t get_nullable_pointer(const struct jsym_eh_frame *table, struct jsym_cursor *cursor,
                                     unsigned encoding)
{
    uint64_t base = pointer_base(table, cursor, encoding);
    uint64_t stored = encoding == DW_EH_PE_omit ? 0 : get_stored_value(cursor, encoding);

    return stored ? base + stored : 0;
}

/* Entries -------------------------------------------------------------------------------------- */

/* Moves `rest` past an entry, and gives what follows its length. At the end there is no FDE. */
static enum jsym_cfi_status get_cfi_entry(struct jsym_cursor *rest, struct jsym_cursor *entry)
{
    uint64_t length = jsym_left(rest) ? jsym_get_fixed(rest, 4) : 0;

    if (length == UINT32_MAX) /* the 64-bit format, which libgcc does not read either */
        return JSYM_CFI_UNSUPPORTED;
    *entry = jsym_get_span(rest, length);
    return rest->failed ? JSYM_CFI_DAMAGED : length ? JSYM_CFI_OK : JSYM_CFI_NO_FDE;
}

static struct jsym_cursor table_from(const struct jsym_eh_frame *table, size_t position)
{
    struct jsym_cursor rest = jsym_cursor_over(table->bytes, table->length);

    jsym_get_span(&rest, position);
    return rest;
}

static bool has_known_encodings(const struct jsym_cie *cie)
{
    /* The table has one base, which cannot be both the text's address and its own. */
    bool is_textrel = is_known_encoding(cie->address_encoding, DW_EH_PE_textrel) &&
                      cie->address_encoding & POINTER_BASE;
    unsigned base = is_textrel ? DW_EH_PE_absptr : DW_EH_PE_pcrel;

    return (is_textrel || is_known_encoding(cie->address_encoding, base)) &&
           (cie->lsda_encoding == DW_EH_PE_omit || is_known_encoding(cie->lsda_encoding, base)) &&
           (cie->personality_encoding == DW_EH_PE_omit ||
            is_known_encoding(cie->personality_encoding & ~DW_EH_PE_indirect, base));
}

/* `letters` are those after the z. */
static enum jsym_cfi_status read_augmentation(const struct jsym_eh_frame *table,
                                              const char *letters, struct jsym_cursor data,
                                              struct jsym_cie *cie)
{
    for (; *letters; letters++) {
        switch (*letters) {
        case 'R':
            cie->address_encoding = jsym_get_u8(&data);
            break;
        case 'L':
            cie->lsda_encoding = jsym_get_u8(&data);
            break;
        case 'P':
            cie->personality_encoding = jsym_get_u8(&data);
            cie->personality = get_nullable_pointer(table, &data, cie->personality_encoding);
            break;
        case 'S':
            cie->is_signal_frame = true;
            break;
        case 'B': /* which key signs AArch64's return addresses, if the instructions say any does */
            break;
        default:
            return JSYM_CFI_UNSUPPORTED;
        }
    }
    if (data.failed)
        return JSYM_CFI_DAMAGED;
    return has_known_encodings(cie) ? JSYM_CFI_OK : JSYM_CFI_UNSUPPORTED;
}

static enum jsym_cfi_status read_cie(const struct jsym_eh_frame *table, size_t position,
                                     struct jsym_cie *cie)
{
    struct jsym_cursor rest = table_from(table, position);
    struct jsym_cursor entry;
    char letters[LONGEST_AUGMENTATION + 1];
    size_t count = 0;

    if (get_cfi_entry(&rest, &entry) || jsym_get_fixed(&entry, 4) != 0)
        return JSYM_CFI_DAMAGED;
    unsigned version = jsym_get_u8(&entry);
    while ((letters[count] = (char)jsym_get_u8(&entry)))
        if (++count > LONGEST_AUGMENTATION)
            return JSYM_CFI_UNSUPPORTED;
    if (entry.failed)
        return JSYM_CFI_DAMAGED;
    if ((version != 1 && version != 3) || (count && letters[0] != 'z'))
        return JSYM_CFI_UNSUPPORTED;

    *cie = (struct jsym_cie){.address_encoding = DW_EH_PE_absptr,
                             .lsda_encoding = DW_EH_PE_omit,
                             .personality_encoding = DW_EH_PE_omit,
                             .has_augmentation_data = count != 0};
    cie->code_factor = jsym_get_uleb(&entry);
    cie->data_factor = jsym_get_sleb(&entry);
    cie->return_column = version == 1 ? jsym_get_u8(&entry) : jsym_get_uleb(&entry);
    struct jsym_cursor data = jsym_get_span(&entry, count ? jsym_get_uleb(&entry) : 0);
    cie->instructions = entry;
    if (entry.failed)
        return JSYM_CFI_DAMAGED;
    return count ? read_augmentation(table, letters + 1, data, cie) : JSYM_CFI_OK;
}

/* `entry` is what follows the CIE pointer, and `fde` already has that CIE. */
static enum jsym_cfi_status read_fde_if_covering(const struct jsym_eh_frame *table,
                                                 struct jsym_cursor entry, uint64_t start,
                                                 uint64_t size, struct jsym_fde *fde)
{
    const struct jsym_cie *cie = &fde->cie;

    fde->start = jsym_get_code_address(table, cie, &entry);
    fde->size = get_stored_value(&entry, cie->address_encoding);
    if (entry.failed || fde->size > UINT64_MAX - fde->start)
        return JSYM_CFI_DAMAGED;
    if (start - fde->start >= fde->size || size > fde->size - (start - fde->start))
        return JSYM_CFI_NO_FDE;

    struct jsym_cursor data =
        jsym_get_span(&entry, cie->has_augmentation_data ? jsym_get_uleb(&entry) : 0);
    fde->lsda = get_nullable_pointer(table, &data, cie->lsda_encoding);
    fde->instructions = entry;
    return entry.failed || data.failed ? JSYM_CFI_DAMAGED : JSYM_CFI_OK;
}

/* Searches the entries that begin in [from, to). */
static enum jsym_cfi_status search_fdes(const struct jsym_eh_frame *table, size_t from, size_t to,
                                        uint64_t start, uint64_t size, struct jsym_fde *fde)
{
    struct jsym_cursor rest = table_from(table, from);
    enum jsym_cfi_status failure = JSYM_CFI_NO_FDE;
    enum jsym_cfi_status cie_status = JSYM_CFI_DAMAGED;
    size_t cie_position = SIZE_MAX;

    while ((fde->position = table->length - jsym_left(&rest)) < to) {
        struct jsym_cursor entry;
        enum jsym_cfi_status status = get_cfi_entry(&rest, &entry);
        if (status)
            return failure == JSYM_CFI_NO_FDE ? status : failure;

        size_t field = fde->position + 4;
        size_t distance = jsym_get_fixed(&entry, 4);
        if (entry.failed || distance > field) {
            status = JSYM_CFI_DAMAGED;
        } else if (!distance) { /* it is a CIE */
            continue;
        } else {
            if (cie_position != field - distance)
                cie_status = read_cie(table, cie_position = field - distance, &fde->cie);
            status = cie_status ? cie_status : read_fde_if_covering(table, entry, start, size, fde);
        }
        if (!status)
            return JSYM_CFI_OK;
        if (failure == JSYM_CFI_NO_FDE)
            failure = status;
    }
    return failure;
}

enum jsym_cfi_status jsym_find_fde(const struct jsym_eh_frame *table, size_t position,
                                   uint64_t start, uint64_t size, struct jsym_fde *fde)
{
    enum jsym_cfi_status after = search_fdes(table, position, table->length, start, size, fde);

    if (!after)
        return JSYM_CFI_OK;
    enum jsym_cfi_status before = search_fdes(table, 0, position, start, size, fde);
    return before == JSYM_CFI_NO_FDE ? after : before;
}

enum jsym_cfi_status jsym_read_fde(const struct jsym_eh_frame *table, size_t position,
                                   uint64_t address, struct jsym_fde *fde)
{
    struct jsym_cursor rest = table_from(table, position);
    struct jsym_cursor entry;
    enum jsym_cfi_status status = get_cfi_entry(&rest, &entry);

    if (status)
        return status;
    size_t field = position + 4;
    size_t distance = jsym_get_fixed(&entry, 4);
    if (!distance || distance > field)
        return JSYM_CFI_DAMAGED;
    if (fde->cie.entry != table->bytes + field - distance)
        status = read_cie(table, field - distance, &fde->cie);
    fde->cie.entry = status ? NULL : table->bytes + field - distance;
    fde->position = position;
    return status ? status : read_fde_if_covering(table, entry, address, 1, fde);
}
