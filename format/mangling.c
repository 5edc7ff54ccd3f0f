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

static bool take_std(const char **text)
{
    bool is_std = strncmp(*text, "St", 2) == 0;

    *text += is_std ? 2 : 0;
    return is_std;
}

struct jsym_identifiers jsym_read_identifiers(const char *name)
{
    struct jsym_cursor unwanted;

    if (strncmp(name, "_Z", 2) != 0)
        return (struct jsym_identifiers){0};
    const char *at = name + 2;
    bool is_nested = *at == 'N';
    at += is_nested ? 1 + strspn(at + 1, "rVKRO") : 0; /* a method's qualifiers */
    struct jsym_identifiers result = {at, 0};
    bool is_in_std = take_std(&at);
    while ((is_nested || !result.count) && take_identifier(&at, &unwanted))
        result.count++;
    result.count = result.count && (!is_nested || *at == 'E') ? is_in_std + result.count : 0;
    return result;
}

struct jsym_cursor jsym_next_identifier(struct jsym_identifiers *identifiers)
{
    struct jsym_cursor identifier = jsym_cursor_over("std", strlen("std"));

    identifiers->count--;
    if (!take_std(&identifiers->at))
        take_identifier(&identifiers->at, &identifier);
    return identifier;
}
