"""The side effects of a block that forbid duplicating it, or changing the lanes that execute it."""

from __future__ import annotations

from itertools import islice
from typing import Final

from ..ir import Block, Function, Module
from ..ir.instruction_search import count_keywords

_ORDERING_KEYWORDS: Final = ("volatile", "atomic", "atomicrmw", "cmpxchg", "fence")
# LLVM overrides the attributes in an intrinsic's declaration, so the text cannot show that one is
# not convergent. These are known not to be.
_LANE_LOCAL_INTRINSICS: Final = (
    "dbg lifetime assume expect trap memcpy memmove memset abs fabs fma fmuladd sqrt sin cos exp "
    "exp2 log log2 log10 pow floor ceil trunc rint round copysign minnum maxnum smin smax umin "
    "umax ctpop ctlz cttz bswap bitreverse fshl fshr spv.resource.getpointer spv.thread.id "
    "spv.flattened.thread.id spv.group.id spv.fdot spv.sdot spv.udot spv.lerp spv.frac "
    "spv.normalize spv.saturate spv.rsqrt spv.step spv.uclamp spv.sclamp spv.nclamp"
)
_LANE_LOCAL_PREFIXES: Final = (
    *(f"llvm.{name}." for name in _LANE_LOCAL_INTRINSICS.split()),
    "llvm.spv.resource.handlefrom",
)


def can_duplicate(block: Block) -> bool:
    """Return whether `block` has no volatile or atomic access, and calls only debug intrinsics."""
    return _has_only_allowed_effects(block, ("llvm.dbg.",))


def is_lane_local(block: Block) -> bool:
    """Return whether no lane can observe which others execute `block`, in any IR dialect."""
    return _has_only_allowed_effects(block, _LANE_LOCAL_PREFIXES)


def may_be_convergent(block: Block, module: Module) -> bool:
    """Return whether a call in `block` may be convergent.

    Attributes are trusted only if `module` has opaque pointers, and never for intrinsics.
    """
    names = block.callees
    if names and module.attributes.has_convergent_attribute(block.body):
        return True
    for name in names:
        if name is None:
            return True
        lacks_attributes = module.has_typed_pointers or name.startswith(("llvm.", "dx.op."))
        is_candidate = lacks_attributes or name in module.attributes.convergent_functions
        if is_candidate and not f"{name}.".startswith(_LANE_LOCAL_PREFIXES):
            return True
    return False


def _has_only_allowed_effects(block: Block, allowed_prefixes: tuple[str, ...]) -> bool:
    """Return whether `block` has no ordered access, and each callee is in `allowed_prefixes`."""
    if not all(name and f"{name}.".startswith(allowed_prefixes) for name in block.callees):
        return False
    return not block.count_keywords(*_ORDERING_KEYWORDS)


def count_instructions_up_to(block: Block, limit: int) -> int | None:
    """Return the number of non-debug instructions in `block`, or None if it exceeds `limit`."""
    if len(block.definitions) > limit:
        return None
    instructions = (i for i in block.iterate_body() if not i.is_debug)
    size = len(list(islice(instructions, limit + 1)))
    return size if size <= limit else None


def estimate_instruction_count(function: Function) -> int:
    """Return the instruction count of `function`, without calls that have no result."""
    count = sum(1 + len(block.params) + len(block.definitions) for block in function.blocks)
    return count + count_keywords(function.source, ("store",))
