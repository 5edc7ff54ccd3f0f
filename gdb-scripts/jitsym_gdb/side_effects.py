"""What evaluating an expression may do, judged by its text."""

from __future__ import annotations

import re

_ASSIGNMENT = re.compile(r"(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--")
_CALL = re.compile(r"(?:\b(?!sizeof\b)\w+|\))\s*\((?!\*\))")


def may_call(expression: str) -> bool:
    return bool(_CALL.search(expression))


def may_have_any(expression: str) -> bool:
    return may_call(expression) or bool(_ASSIGNMENT.search(expression))
