"""From events and thread states to units and new states, in steps that return values and do no I/O."""
