#include "registrar/support/switches.h"

#include <jitsym.h>
#include <jitsym/group.h>
#include <jitsym/pieces.h>
#include <jitsym/variables.h>

#define TEXT(number) #number
#define LIMIT(macro) TEXT(macro)
#define IF_EH_FRAME(text) (JITSYM_WITH_EH_FRAME ? (text) : "unknown status")

const char *jitsym_strerror(jitsym_status status)
{
    switch (status) {
    case JITSYM_OK:
        return "no error";
    case JITSYM_ERROR_NO_MEMORY:
        return "out of memory";
    case JITSYM_ERROR_NO_NAME:
        return "the function's name is null or empty";
    case JITSYM_ERROR_NAME_TOO_LONG:
        return "the function's name is too long: over " LIMIT(JITSYM_MAX_NAME_LENGTH) " bytes";
    case JITSYM_ERROR_NO_FILE:
        return "a source file's path is null or empty";
    case JITSYM_ERROR_FILE_TOO_LONG:
        return "a source file's path is too long: over " LIMIT(JITSYM_MAX_FILE_LENGTH) " bytes";
    case JITSYM_ERROR_TOO_MANY_FILES:
        return "too many source files in one function: over " LIMIT(JITSYM_MAX_FILES);
    case JITSYM_ERROR_TOO_MANY_ROWS:
        return "too many rows, rules, scopes, variables, types or members: over " LIMIT(
            JITSYM_MAX_ROWS);
    case JITSYM_ERROR_LINE_TOO_LARGE:
        return "a line number is too large: over " LIMIT(JITSYM_MAX_LINE);
    case JITSYM_ERROR_NULL_ADDRESS:
        return "the code's address is null";
    case JITSYM_ERROR_ZERO_SIZE:
        return "the size is zero";
    case JITSYM_ERROR_CODE_TOO_LARGE:
        return "the function's size is too large: over " LIMIT(JITSYM_MAX_CODE_SIZE) " bytes";
    case JITSYM_ERROR_RANGE_WRAPS:
        return "the range wraps around the end of the address space";
    case JITSYM_ERROR_OFFSET_PAST_END:
        return "the offset of a line or rule is past the end of the function";
    case JITSYM_ERROR_UNKNOWN_REGISTER:
        return "a rule names a register that is unknown or cannot play that part";
    case JITSYM_ERROR_UNKNOWN_ADDRESS:
        return "unknown address: no registered function starts there";
    case JITSYM_ERROR_UNKNOWN_OUTPUT:
        return "the list names an unknown output";
    case JITSYM_ERROR_OUTPUT_FAILED:
        return "an output could not be started, or a file could not be written";
    case JITSYM_ERROR_INVALID_ARGUMENT:
        return "a pointer is null, or a structure's size or a flag is unknown";
    case JITSYM_ERROR_UNKNOWN_LISTENER:
        return "no listener has that id";
    case JITSYM_ERROR_IN_CALLBACK:
        return "that call is not allowed from a callback";
    case JITSYM_ERROR_OUT_OF_RANGE:
        return "a size, a count or a rate is over its limit";
    case JITSYM_ERROR_TABLE_EXISTS:
        return "the table of arcs has already been made, with less room";
    case JITSYM_ERROR_SIGPROF_IN_USE:
        return "the program has a SIGPROF handler or a profiling timer of its own";
    case JITSYM_ERROR_LOOKUP_IS_OFF:
        return "jitsym_enable_lookup has not been called";
    case JITSYM_ERROR_NOT_GENERATED_CODE:
        return "no registered function holds that address";
    case JITSYM_ERROR_NO_CALLER:
        return "the frame has no unwind rules, or is the outermost";
    case JITSYM_ERROR_BAD_FRAME:
        return "the unwind rules lead outside the stack, or to the same frame";
    case JITSYM_ERROR_HAS_RULES:
        return "rules cannot be inferred for a builder that already has some";
    case JITSYM_ERROR_RULES_DISAGREE:
        return "an unwind rule disagrees with the machine code";
    case JITSYM_ERROR_MEMBERS_OVERLAP:
        return "a group's members overlap or are out of order";
    case JITSYM_ERROR_UNKNOWN_GROUP:
        return "no live group or object has that id";
    case JITSYM_ERROR_NOT_AN_OBJECT:
        return "the bytes are not an ELF object file";
    case JITSYM_ERROR_FOREIGN_OBJECT:
        return "the object is for another architecture";
    case JITSYM_ERROR_TRUNCATED_OBJECT:
        return "the object is truncated";
    case JITSYM_ERROR_BAD_OBJECT:
        return "the object's sections, symbols or relocations are inconsistent";
    case JITSYM_ERROR_BAD_DEBUG_DATA:
        return "the debug or frame data is damaged";
    case JITSYM_ERROR_NO_LIBDWARF:
        return "libdwarf cannot be loaded";
    case JITSYM_ERROR_NO_STACK_MAP:
        return "the object has no stack map";
    case JITSYM_ERROR_STACK_MAP_VERSION:
        return "the stack map's version is not 1, 2 or 3";
    case JITSYM_ERROR_BAD_STACK_MAP:
        return "the stack map is truncated or inconsistent";
    case JITSYM_ERROR_BAD_TYPE:
        return "a type's size, kind or set does not suit its use";
    case JITSYM_ERROR_NESTED_TOO_DEEPLY:
        return "scopes or types are nested too deeply: over " LIMIT(JITSYM_MAX_NESTING) " levels";
    case JITSYM_ERROR_TOO_MANY_PIECES:
        return "too many pieces in one function: over " LIMIT(JITSYM_MAX_PIECES);
    case JITSYM_ERROR_PIECES_OVERLAP:
        return "two pieces of one function overlap";
    case JITSYM_ERROR_TOO_MUCH_TEXT:
        return "the names are too long in all: over " LIMIT(JITSYM_MAX_TOTAL_NAMES) " bytes";
    case JITSYM_ERROR_OBJECT_TOO_LARGE:
        return "the object or stack map is too large: over " LIMIT(JITSYM_MAX_OBJECT_SIZE) " bytes";
    case JITSYM_ERROR_ALLOCATOR_IN_USE:
        return "too late to set an allocator: the library has one in use";
    case JITSYM_ERROR_NO_FDE:
        return IF_EH_FRAME("no FDE covers the whole function");
    case JITSYM_ERROR_UNSUPPORTED_CFI:
        return IF_EH_FRAME("the frame data has a rule or an encoding that jitsym cannot hold");
    case JITSYM_ERROR_INDIRECT_PERSONALITY:
        return IF_EH_FRAME("the personality pointer is indirect, and no routine was given for it");
    case JITSYM_ERROR_HAS_BREAKPOINT:
        return "a debugger may have a breakpoint in those bytes that cannot be taken out now";
    case JITSYM_ERROR_BAD_EXPRESSION:
        return "an operation is unknown or lacks an operand, or they do not leave one result";
    case JITSYM_ERROR_NO_UNWIND_RULES:
        return "the code has no unwind rules that jitsym can use";
    case JITSYM_ERROR_TOO_MANY_FRAMES:
        return "the stack has too many frames";
    }
    return "unknown status";
}
