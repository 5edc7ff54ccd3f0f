"""A runtime's pretty-printer for its tagged values."""

import gdb


class SmallInteger:
    def __init__(self, value):
        self.value = value

    def to_string(self):
        return f"small integer {int(self.value) >> 1}"


gdb.pretty_printers.append(
    lambda value: SmallInteger(value) if value.type.name == "Tagged" else None
)
