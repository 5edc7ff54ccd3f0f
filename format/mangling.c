/* The grammar is in section 5.1 of the Itanium C++ ABI. */
#include "format/mangling.h"

static bool take_identifier(const char **text, struct jsym_cursor *identifier)
{
    const char *start = *text + (**text == 'L'); /* a static function */
    size_t length = 0;

    for (; *start >= '0' && *start <= '9' && length < UINT16_MAX; start++)
        length = 10 * length + (size_t)(*start - '0');
    if (!length || strnlen(start, length) < length)
        return false;
    *identifier = jsym_cursor_over(start, length);
    *text = start + length;
    return true;
}

struct jsym_cursor jsym_plain_name(const char *name)
{
    struct jsym_cursor whole = jsym_cursor_over(name, strlen(name));
    struct jsym_cursor last = whole;

    if (strncmp(name, "_Z", 2) != 0)
        return whole;
    const char *at = name + 2;
    bool is_nested = *at == 'N';
    at += is_nested ? 1 + strspn(at + 1, "rVKRO") : 0; /* a method's qualifiers */
    at += strncmp(at, "St", 2) == 0 ? 2 : 0;           /* std:: */
    while (take_identifier(&at, &last) && is_nested)
        continue;
    return !is_nested || *at == 'E' ? last : whole;
}
