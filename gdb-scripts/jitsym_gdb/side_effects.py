"""What evaluating an expression may do, judged by its text."""

from __future__ import annotations

import re

import gdb

_ASSIGNMENT = re.compile(r"(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--")
# Words and stars in parentheses, perhaps with the `(*)` of a pointer to an array or a function.
_MAY_BE_CAST = re.compile(r"\(\s*(\w[\w\s*&:]*(?:\(\s*\*+\s*\)\s*(?:\([^()]*\)|[\[\]\w]*))?)\s*\)")
_CALL = re.compile(r"(?:\b(?!sizeof\b)\w+|[')\]])\s*\(")


def _is_type(words: str) -> bool:
    """Only a name that stands alone could also be a function's."""
    if not re.fullmatch(r"[\w:]+", words) or words == "unsigned":
        return True
    try:
        return gdb.lookup_type(words) is not None
    except gdb.error:
        return False


def _without_casts(expression: str) -> str:
    """An operator takes each one's place, so that `(long)(x)` no longer looks like a call."""
    return _MAY_BE_CAST.sub(
        lambda match: "(0)+" if _is_type(match[1].strip()) else match[0], expression
    )


def may_call(expression: str) -> bool:
    return bool(_CALL.search(_without_casts(expression)))


def may_have_any(expression: str) -> bool:
    return may_call(expression) or bool(_ASSIGNMENT.search(expression))
