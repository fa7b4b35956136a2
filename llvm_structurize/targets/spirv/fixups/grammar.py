"""As much of SPIR-V's grammar as the fix-ups need."""

from __future__ import annotations

from functools import cache

_TABLE = """
Undef 1 i; SourceExtension 4 -; Source 3 -; Name 5 i-; MemberName 6 i-; String 7 i-; Line 8 i-;
Extension 10 -; ExtInstImport 11 i-; ExtInst 12 iiiXi; MemoryModel 14 -; EntryPoint 15 -i-;
ExecutionMode 16 i-; Capability 17 C; TypeVoid 19 i; TypeBool 20 i; TypeInt 21 i-; TypeFloat 22 i-;
TypeVector 23 ii-; TypeMatrix 24 ii-; TypeImage 25 ii-----F-; TypeSampler 26 i;
TypeSampledImage 27 i; TypeArray 28 i; TypeRuntimeArray 29 i; TypeStruct 30 i; TypePointer 32 iSi;
TypeFunction 33 i; Constant 43 ii-; ConstantComposite 44 i; ConstantNull 46 i;
SpecConstant 50 ii-; SpecConstantOp 52 ii-i; Function 54 ii-i; FunctionParameter 55 i;
FunctionEnd 56 -; Variable 59 iiSi; Load 61 iiiM-; Store 62 iiM-; CopyMemory 63 ii-;
AccessChain 65 i; InBoundsAccessChain 66 i; ArrayLength 68 iii-; Decorate 71 iD-;
MemberDecorate 72 i-D-;
VectorShuffle 79 iiii-; CompositeConstruct 80 i; CompositeExtract 81 iii-; CompositeInsert 82 iiii-;
CopyObject 83 i; ImageFetch 95 iiii-i; ImageRead 98 iiii-i; ImageWrite 99 iii-i; ConvertFToS 110 i;
ConvertSToF 111 i; SConvert 114 i; FConvert 115 i; Bitcast 124 i; SDiv 135 i; SRem 138 i;
ShiftRightArithmetic 195 i; BitwiseOr 197 i; ControlBarrier 224 i; MemoryBarrier 225 i;
AtomicLoad 227 i; AtomicStore 228 i; AtomicExchange 229 i; AtomicCompareExchange 230 i;
AtomicIAdd 234 i; AtomicISub 235 i; AtomicSMin 236 i; AtomicUMin 237 i; AtomicSMax 238 i;
AtomicUMax 239 i; AtomicAnd 240 i; AtomicOr 241 i; AtomicXor 242 i; Phi 245 i; LoopMerge 246 ii-;
SelectionMerge 247 i-; Label 248 i; Branch 249 i; BranchConditional 250 iii-; Switch 251 ii-;
Kill 252 -; Return 253 -; ReturnValue 254 i; Unreachable 255 -; NoLine 317 -;
ExecutionModeId 331 i-i; GroupNonUniformElect 333 i; GroupNonUniformAll 334 i;
GroupNonUniformAny 335 i; GroupNonUniformBroadcastFirst 338 i; GroupNonUniformBallot 339 i;
GroupNonUniformBallotBitCount 342 iii-i; GroupNonUniformShuffle 345 i;
GroupNonUniformIAdd 349 iii-i; GroupNonUniformFAdd 350 iii-i; GroupNonUniformSMin 353 iii-i;
GroupNonUniformUMin 354 iii-i; GroupNonUniformFMin 355 iii-i; GroupNonUniformSMax 356 iii-i;
GroupNonUniformUMax 357 iii-i; GroupNonUniformFMax 358 iii-i; SDot 4450 iiii-; UDot 4451 iiii-;
DemoteToHelperInvocation 5380 -; DecorateString 5632 i-; AtomicFAddEXT 6035 i
"""

GRAMMAR = {
    f"Op{name}": (int(opcode), kinds) for name, opcode, kinds in map(str.split, _TABLE.split(";"))
}
"""Each instruction's opcode, and a letter for each operand, of which the last repeats.

`i` is an id, `-` a literal, and a capital letter a key of `ENUMERANTS`. All operands of an
instruction that is not listed are ids: the table has each instruction with a literal that LLVM
writes for a shader.
"""

CAPABILITIES = {
    "Float16": 9,
    "Float64": 10,
    "Int64": 11,
    "Int64Atomics": 12,
    "Int16": 22,
    "Int8": 39,
    "StorageImageExtendedFormats": 49,
    "StorageBuffer16BitAccess": 4433,
    "StoragePushConstant16": 4435,
    "StorageInputOutput16": 4436,
    "AtomicFloat32AddEXT": 6033,
}
STORAGE_CLASSES = {
    "Input": 1,
    "Output": 3,
    "Workgroup": 4,
    "Function": 7,
    "PushConstant": 9,
    "StorageBuffer": 12,
}
DECORATIONS = {"NonWritable": 24, "Location": 30, "FuncParamAttr": 38, "NoContraction": 42}
SIGNED_EXTENDED_INSTRUCTIONS = {
    "SAbs": 5,
    "SSign": 7,
    "SMin": 39,
    "SMax": 42,
    "SClamp": 45,
    "FindSMsb": 74,
}
BASIC_IMAGE_FORMATS = {
    **{"Unknown": 0, "Rgba32f": 1, "Rgba16f": 2, "R32f": 3, "Rgba8": 4, "Rgba8Snorm": 5},
    **{"Rgba32i": 21, "Rgba16i": 22, "Rgba8i": 23, "R32i": 24},
    **{"Rgba32ui": 30, "Rgba16ui": 31, "Rgba8ui": 32, "R32ui": 33},
}
VOLATILE, ALIGNED = 0x1, 0x2
"""Bits of a memory operand."""

ENUMERANTS = {
    "C": CAPABILITIES,
    "S": STORAGE_CLASSES,
    "D": DECORATIONS,
    "F": BASIC_IMAGE_FORMATS,
    "X": SIGNED_EXTENDED_INSTRUCTIONS,
    "M": {
        "None": 0,
        "Volatile": VOLATILE,
        "Aligned": ALIGNED,
        "Volatile|Aligned": VOLATILE | ALIGNED,
    },
}

ANNOTATIONS = ("OpName", "OpMemberName", "OpDecorate", "OpMemberDecorate", "OpDecorateString")
_STATEMENTS = """
Source SourceExtension Line NoLine Extension MemoryModel EntryPoint ExecutionMode ExecutionModeId
Capability FunctionEnd Store CopyMemory ImageWrite ControlBarrier MemoryBarrier AtomicStore
LoopMerge SelectionMerge Branch BranchConditional Switch Kill Return ReturnValue Unreachable
DemoteToHelperInvocation
"""
_WITHOUT_RESULT = frozenset([*ANNOTATIONS, *[f"Op{name}" for name in _STATEMENTS.split()]])


@cache
def get_operand_kinds(name: str, operand_count: int) -> str:
    """Return a letter for each of the `operand_count` operands of the instruction `name`."""
    kinds = GRAMMAR[name][1] if name in GRAMMAR else "i"
    return kinds.ljust(operand_count, kinds[-1])[:operand_count]


@cache
def get_result_index(name: str) -> int | None:
    """Return the index of the result among the operands of `name`, or None if it has none."""
    return None if name in _WITHOUT_RESULT else int(has_result_type(name))


def has_result_type(name: str) -> bool:
    """Return whether an instruction that has a result also names its type."""
    return not name.startswith(("OpType", "OpLabel", "OpExtInstImport", "OpString"))
