"""The index of a block in a `ControlFlowGraph`."""

from typing import Final, NewType

RPOIndex = NewType("RPOIndex", int)
"""The index of a reachable block in reverse postorder. The entry is 0."""

NO_RPO_INDEX: Final = RPOIndex(-1)
"""The dominator of the entry, and the parent loop of a block that is in no loop."""
