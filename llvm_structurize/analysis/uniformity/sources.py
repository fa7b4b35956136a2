"""The divergence sources of each target: the arguments and instructions that differ among lanes.

The AMDGPU and NVPTX tables report nothing as uniform that LLVM 22's back ends treat as divergent.
LLVM has no table for SPIR-V or DXIL. The SPIR-V table is as strict as WGSL, whose barriers require
uniformity across a workgroup: the results of wave operations and of loads from writable memory are
divergent.
"""

from __future__ import annotations

from enum import Enum
from fnmatch import fnmatchcase
from functools import lru_cache

from ...ir import Function, Instruction, Module
from ...ir.divergence_sources import Sources
from ...ir.function_header import find_arguments_with, get_prefix_keywords, is_annotated
from ...ir.operations import find_global_address_spaces, get_pointer_address_space
from ...ir.types import Type


def _expand_names(prefix: str, suffixes: str) -> tuple[str, ...]:
    return tuple(prefix + suffix for suffix in suffixes.split())


_ARITHMETIC = _expand_names(
    "llvm.",
    "abs.* fabs.* fma.* fmuladd.* sqrt.* sin.* cos.* tan.* exp.* exp2.* log.* log2.* log10.* pow.* "
    "floor.* ceil.* trunc.* rint.* round.* roundeven.* copysign.* m??num.* m??imum.* [su]min.* "
    "[su]max.* ctpop.* ct[lt]z.* bswap.* bitreverse.* fsh[lr].* *.with.overflow.* *.sat.* "
    "expect.* vector.reduce.* experimental.convergence.*",
)
_HLSL_ARITHMETIC = (
    "all* any* cross* degrees* distance* frac* is???.* lerp* length* normalize* radians* rsqrt* "
    "saturate* sign* smoothstep* step* [fsu]dot* dot* [nsu]clamp* firstbit* [iu]mad* "
)
_HLSL_HANDLES = "group.id* resource.handlefrom* resource.getdimensions* resource.getpointer* "

AMDGPU = Sources(
    uniform_calls=_expand_names(
        "llvm.amdgcn.", "readfirstlane* readlane* icmp.* fcmp.* ballot.* if.break* s.getreg"
    ),
    pure_calls=("llvm.*",),
    divergent_calls=(
        *_expand_names("llvm.", "*atomic* read_*register.* masked.* vp.* r600.read.tidig.*"),
        *_expand_names(
            "llvm.amdgcn.",
            "workitem.id.* mbcnt.* interp.* lds.* ds.* ps.live live.mask permlane* *.dpp* "
            "writelane* *.whole.wave* mfma.* smfmac.* wmma.* swmmac.* *.load.tr* if if.i* else* "
            "loop* inverse.ballot.* dead* addrspacecast.*",
        ),
    ),
    shared_spaces=(1, 2, 3, 4, 6, 7, 8, 9),
    kernels=("amdgpu_kernel", "spir_kernel"),
    scalar_constraints=("=s", "=&s", "={s[0-9[]*}", "=&{s[0-9[]*}"),
)
NVPTX = Sources(divergent_calls=("*",), shared_spaces=(1, 3, 4, 101), kernels=("ptx_kernel",))
SPIRV = Sources(
    pure_calls=_expand_names(
        "llvm.spv.",
        _HLSL_ARITHMETIC + _HLSL_HANDLES + "workgroup.size* num.workgroups* global.size* "
        "global.offset* pushconstant.getpointer*",
    ),
    # CrossWorkgroup, UniformConstant, StorageBuffer, Uniform and PushConstant. A pointer into a
    # storage buffer counts as uniform only if the buffer is read-only.
    shared_spaces=(1, 2, 11, 12, 13),
    kernels=("spir_kernel",),
)
DXIL = Sources(
    uniform_calls=(
        *_expand_names("llvm.dx.wave.", "all any ballot* reduce.* active.countbits get.lane.count"),
        *_expand_names(
            "dx.op.wave",
            "AllTrue AnyTrue AllOp ActiveOp.* ActiveBit.* ActiveBallot ActiveAllEqual.* "
            "ReadLaneFirst.* GetLaneCount",
        ),
    ),
    pure_calls=(
        *_expand_names("llvm.dx.", _HLSL_ARITHMETIC + _HLSL_HANDLES + "resource.load.*"),
        *_expand_names(
            "dx.op.",
            "unary* binary* tertiary* dot* isSpecialFloat* groupId* createHandle* annotateHandle "
            "getDimensions cbufferLoad* bufferLoad* rawBufferLoad*",
        ),
    ),
    shared_spaces=(1, 2),
)

_SOURCES_BY_ARCHITECTURE = {"amdgcn": AMDGPU, "nvptx": NVPTX, "spir": SPIRV, "dxil": DXIL}


def get_divergence_sources(module: Module) -> Sources | None:
    """Return the sources that the user gave, or else those of the triple of `module`, or None."""
    if module.sources is not None:
        return module.sources
    arch = module.normalized_triple.arch
    tables = [table for name, table in _SOURCES_BY_ARCHITECTURE.items() if arch.startswith(name)]
    return tables[0] if tables else None


class InstructionUniformity(Enum):
    """How the uniformity of an instruction's result depends on that of its operands."""

    DIVERGENT = "always divergent"
    UNIFORM = "always uniform"
    PURE = "uniform if all operands are"


_DIVERGENT_OPCODES = frozenset(
    ["atomicrmw", "cmpxchg", "va_arg", "landingpad", "catchpad", "cleanuppad"]
)
_STORAGE_BUFFER_SPACE = 11


def classify_instruction(
    instruction: Instruction, module: Module, sources: Sources
) -> InstructionUniformity:
    """Return the uniformity of `instruction` on a target with the divergence `sources`."""
    if sources is SPIRV and _STORAGE_BUFFER_SPACE in find_global_address_spaces(instruction):
        return InstructionUniformity.DIVERGENT  # Only a handle's type marks a buffer read-only.
    opcode = instruction.opcode
    if opcode == "call":
        return _classify_call(instruction, module, sources)
    if opcode == "load":
        is_atomic = "atomic" in instruction.text and "atomic" in instruction.flags
        address_space = get_pointer_address_space(instruction, module)
        is_pure = not is_atomic and address_space in sources.shared_spaces
    elif opcode == "addrspacecast":
        # A private address may map to a different generic address in each lane.
        address_space = get_pointer_address_space(instruction, module)
        is_pure = address_space == 0 or address_space in sources.shared_spaces
    else:
        is_pure = opcode not in _DIVERGENT_OPCODES
    return InstructionUniformity.PURE if is_pure else InstructionUniformity.DIVERGENT


def _is_writable_resource(handle_type: Type) -> bool:
    """Return whether a SPIR-V handle of `handle_type` may be an image or a writable buffer."""
    if handle_type.kind != "target":
        return True
    if handle_type.name == "spirv.VulkanBuffer":
        return handle_type.parameters[-1:] != [0]
    return "Image" in handle_type.name


def _classify_call(call: Instruction, module: Module, sources: Sources) -> InstructionUniformity:
    callee = call.callee
    name = callee[1:] if callee[0] == "@" else ""
    if _matches_any(name, sources.uniform_calls) or (
        callee == "asm" and _has_scalar_outputs(call, sources)
    ):
        return InstructionUniformity.UNIFORM
    is_listed = _matches_any(name, sources.pure_calls) or _matches_any(name, _ARITHMETIC)
    if is_listed and not _matches_any(name, sources.divergent_calls):
        is_access = name.startswith("llvm.spv.resource.getpointer")
        is_writable = is_access and _is_writable_resource(module.types.parse(call.operands[1].type))
        return InstructionUniformity.DIVERGENT if is_writable else InstructionUniformity.PURE
    attributes, keyword = module.attributes, "nodivergencesource"
    is_marked = name in attributes.find_functions_with(keyword) or attributes.has_attribute(
        call.text, keyword
    )
    return InstructionUniformity.PURE if is_marked else InstructionUniformity.DIVERGENT


def _has_scalar_outputs(asm: Instruction, sources: Sources) -> bool:
    """Return whether all outputs of the inline assembly call `asm` are in scalar registers."""
    outputs = [each for each in asm.asm_constraints if each.startswith("=")]
    return all(_matches_any(output, sources.scalar_constraints) for output in outputs)


@lru_cache(maxsize=4096)
def _matches_any(name: str, patterns: tuple[str, ...]) -> bool:
    """Return whether `name` is not empty and matches one of the glob `patterns`."""
    return bool(name) and any(fnmatchcase(name, pattern) for pattern in patterns)


def find_uniform_arguments(function: Function, sources: Sources) -> set[str]:
    """Return all arguments of `function` if it is a kernel, and otherwise those that are
    `inreg`."""
    names = {name for _, name in function.arguments}
    keywords = get_prefix_keywords(function.module, function.definition)
    if any(_matches_any(keyword, sources.kernels) for keyword in keywords):
        return names
    if "ptx_kernel" in sources.kernels:
        return names if is_annotated(function, "nvvm.annotations", "kernel") else set()
    return set(find_arguments_with(function, "inreg"))
