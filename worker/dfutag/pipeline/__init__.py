"""From events and thread states to units and new states, in steps that return values and do no I/O.

What a step returns for each message is a frozen `Struct`, which is several times as quick to build as a frozen
dataclass. None is ever part of a cycle, so the garbage collector need not track them.
"""
