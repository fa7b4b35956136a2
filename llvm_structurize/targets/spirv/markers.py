"""Markers that tell the fix-ups which instruction replaces a placeholder.

LLVM's back end cannot write a buffer's length, most atomic instructions, or memory semantics that
Vulkan accepts. The lowering writes a volatile load of the same address, and then a volatile store
of each value operand. It decorates the load with a `Location`, which no other result can have.

    %old = load volatile i32, ptr %p, !spirv.Decorations ...      %old = OpAtomicIAdd %p ... %value
    store volatile i32 %value, ptr %p                         =>
"""

from __future__ import annotations

from typing import NamedTuple

LOCATION_DECORATION = 30

ACQUIRE, RELEASE, ACQUIRE_RELEASE = 0x2, 0x4, 0x8
UNIFORM_MEMORY, WORKGROUP_MEMORY, IMAGE_MEMORY = 0x40, 0x100, 0x800
"""Bits of SPIR-V's memory semantics."""

_OPERATIONS = {
    "strict": "",
    **{"length": "OpArrayLength", "load": "OpAtomicLoad", "store": "OpAtomicStore"},
    **{"xchg": "OpAtomicExchange", "cmpxchg": "OpAtomicCompareExchange"},
    **{"add": "OpAtomicIAdd", "sub": "OpAtomicISub", "fadd": "OpAtomicFAddEXT"},
    **{"and": "OpAtomicAnd", "or": "OpAtomicOr", "xor": "OpAtomicXor"},
    **{
        "min": "OpAtomicSMin",
        "max": "OpAtomicSMax",
        "umin": "OpAtomicUMin",
        "umax": "OpAtomicUMax",
    },
}


class Marker(NamedTuple):
    operation: str
    """LLVM's name for it, or "length" for the length of the buffer that starts at the address.

    "strict" marks no placeholder, but arithmetic that needs `NoContraction`, which LLVM drops.
    """
    semantics: int = 0

    @property
    def instruction_name(self) -> str:
        return _OPERATIONS[self.operation]

    @property
    def value_count(self) -> int:
        """The number of stores. Those of "cmpxchg" have the new and then the expected value."""
        return {"length": 0, "load": 0, "cmpxchg": 2}.get(self.operation, 1)

    def format_attachment(self) -> str:
        """Return the text that follows the marked instruction."""
        index = list(_OPERATIONS).index(self.operation)
        return format_decoration(LOCATION_DECORATION, index << 16 | self.semantics)


def decode_marker(location: int) -> Marker:
    """Invert `Marker.format_attachment` for the operand of a `Location` decoration."""
    return Marker(list(_OPERATIONS)[location >> 16], location & 0xFFFF)


def format_decoration(*words: int) -> str:
    """Return the metadata attachment that gives an instruction the decoration `words`."""
    return f", !spirv.Decorations !{{!{{{', '.join([f'i32 {word}' for word in words])}}}}}"
