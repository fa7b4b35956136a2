"""Atomic instructions of each kind and width give the CPU's results, and valid semantics."""

import re
import struct

import pytest

from harness.drivers import spirv
from harness.drivers.consumers import lavapipe, naga
from harness.generators.ir_shader import create_buffer, wrap_body
from llvm_structurize import StructurizeError
from llvm_structurize.targets import compile_spirv

INPUTS = [(5, -3, 5), (-7, 2, 1), (0x1280, 0x7F, 0x1280), (-1, -1, 0), (0, 9, 9), (4, 4, -(2**31))]
NATIVE = ("xchg", "add", "sub", "and", "or", "xor", "max", "min", "umax", "umin")
BY_COMPARE_EXCHANGE = ("nand", "uinc_wrap", "udec_wrap", "usub_cond", "usub_sat")


def create_update(operation, bits, offset=0, ordering="monotonic"):
    """Return a shader that updates the lane's first word by %y, and stores the old value."""
    type_ = f"i{bits}"
    body = f"""%wide = sext i32 %y to i65
  %value = trunc i65 %wide to {type_}
  %address = getelementptr i8, GLOBAL %own, i32 {offset}
  %old = atomicrmw {operation} GLOBAL %address, {type_} %value {ordering}
  %extended = zext {type_} %old to i65
  %result = trunc i65 %extended to i32
  store i32 %result, GLOBAL %own.z"""
    return wrap_body(body, lane_count=len(INPUTS))


def test_native_operations(check_shaders):
    shaders = {name: create_update(name, 32) for name in NATIVE}
    shaders |= {(name, 8): create_update(name, 8, 1, "seq_cst") for name in ("and", "or", "xor")}
    check_shaders(shaders, create_buffer(INPUTS))


def test_operations_expanded_to_compare_exchange(check_shaders):
    """naga cannot read the result of a compare-exchange."""
    shaders = {name: create_update(name, 32) for name in BY_COMPARE_EXCHANGE}
    shaders |= {(name, 16): create_update(name, 16, 2) for name in ("add", "max", "xchg")}
    for type_ in ("i32", "i8"):
        shaders["cmpxchg", type_] = wrap_body(
            f"""%wide.y = zext i32 %y to i64
  %wide.z = zext i32 %z to i64
  %new = trunc i64 %wide.y to {type_}
  %expected = trunc i64 %wide.z to {type_}
  %pair = cmpxchg GLOBAL %own, {type_} %expected, {type_} %new acq_rel acquire
  store {{ {type_}, i1 }} %pair, GLOBAL %own.y""",
            lane_count=len(INPUTS),
        )
    check_shaders(shaders, create_buffer(INPUTS), [lavapipe])


def test_atomic_loads_and_stores_and_private_memory(check_shaders):
    accesses = """%v = load atomic i32, GLOBAL %own.y seq_cst, align 4
  store atomic i32 %v, GLOBAL %own release, align 4
  %byte = load atomic i8, GLOBAL %own.z monotonic, align 1
  store i8 %byte, GLOBAL %own.y
  fence seq_cst"""
    private = """%array = alloca [2 x i32]
  store [2 x i32] [i32 6, i32 -9], ptr %array
  %index = and i32 %x, 1
  %element = getelementptr i32, ptr %array, i32 %index
  %old = atomicrmw nand ptr %element, i32 %y seq_cst
  %pair = cmpxchg ptr %array, i32 6, i32 %z seq_cst seq_cst
  %both = load i64, ptr %array, align 4
  store i64 %both, GLOBAL %own, align 4"""
    shaders = {body: wrap_body(body, lane_count=len(INPUTS)) for body in (accesses, private)}
    check_shaders(shaders, create_buffer(INPUTS))


def test_lanes_contend_for_a_signed_minimum_in_workgroup_memory(check_shaders):
    body = """%old = atomicrmw min ptr addrspace(3) @least, i32 %x monotonic
  call void @llvm.spv.group.memory.barrier.with.group.sync()
  %least = load i32, ptr addrspace(3) @least
  store i32 %least, GLOBAL %own"""
    shader = wrap_body(body, "@least = addrspace(3) global i32 3", len(INPUTS))
    check_shaders({"minimum": shader}, create_buffer(INPUTS))


def create_sum(type_, operation, value):
    """Return a shader whose 8 lanes all update the first element of a buffer of `type_`."""
    handle = f'target("spirv.VulkanBuffer", [0 x {type_}], 12, 1)'
    return f"""@name = private constant [2 x i8] c"B\\00"
define void @main() "hlsl.numthreads"="8,1,1" "hlsl.shader"="compute" {{
  %buffer = call {handle} @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
  %sum = call ptr addrspace(11) @llvm.spv.resource.getpointer({handle} %buffer, i32 0)
  %old = atomicrmw {operation} ptr addrspace(11) %sum, {type_} {value} monotonic
  ret void
}}"""  # noqa: E501


@pytest.mark.parametrize(
    ("type_", "operation", "value", "code", "expected"),
    [
        ("i64", "add", 2**31, "<q", 2**34),
        ("float", "fsub", 1.5, "<f4x", -12.0),
        ("float", "fmax", 2.5, "<f4x", 2.5),
        ("double", "fadd", 0.25, "<d", 2.0),
    ],
)
def test_lanes_contend_for_a_wide_or_float_value(type_, operation, value, code, expected):
    spv = compile_spirv(create_sum(type_, operation, value))
    spirv.validate(spv)
    assert struct.unpack(code, struct.pack("<2i", *lavapipe.run(spv, [0, 0], 1))) == (expected,)


def test_a_compare_exchange_whose_result_is_unused_runs_through_wgpu(check_shaders):
    body = "%pair = cmpxchg GLOBAL %own, i32 %z, i32 %y monotonic monotonic"
    shader = wrap_body(body, lane_count=len(INPUTS))
    check_shaders({"unused": shader}, create_buffer(INPUTS), [naga])


@pytest.mark.parametrize(
    ("ordering", "semantics"),
    [("monotonic", 0), ("acquire", 0x142), ("release", 0x144), ("seq_cst", 0x148)],
)
def test_the_ordering_of_the_input_is_restored(ordering, semantics):
    text = spirv.disassemble(compile_spirv(create_update("add", 32, ordering=ordering)))
    operands = re.search(r"OpAtomicIAdd \S+ \S+ (\S+) (\S+)", text).groups()
    values = [int(re.search(rf"{id_} = OpConstant \S+ (\d+)", text)[1]) for id_ in operands]
    assert values == [1, semantics]  # The scope is Device.


def test_signed_and_unsigned_extremes_of_one_buffer_are_an_error():
    body = "\n".join(f"atomicrmw {name} GLOBAL %own, i32 %y monotonic" for name in ("max", "umax"))
    with pytest.raises(StructurizeError, match="both signed and unsigned"):
        compile_spirv(wrap_body(body))


@pytest.mark.parametrize("operation", ["and", "or", "xor"])
def test_a_narrow_bitwise_operation_needs_no_compare_exchange(operation):
    """wgpu cannot load a module that has one in a loop."""
    shader = wrap_body(f"atomicrmw {operation} GLOBAL %own, i8 5 monotonic")
    assembly = compile_spirv(shader, filetype="asm").decode()
    assert re.findall(r"OpAtomic(\w+)", assembly) == [operation.capitalize()]


def test_the_scope_for_workgroup_memory_is_the_workgroup():
    body = "atomicrmw add ptr addrspace(3) @counter, i32 %y monotonic"
    shader = wrap_body(body, "@counter = addrspace(3) global i32 undef")
    text = spirv.disassemble(compile_spirv(shader))
    scope = re.search(r"OpAtomicIAdd \S+ \S+ (\S+)", text)[1]
    assert re.search(rf"{scope} = OpConstant \S+ (\d+)", text)[1] == "2"


def test_only_a_volatile_access_has_a_memory_operand():
    body = "%value = load volatile i32, GLOBAL %own.y\nstore volatile i32 %value, GLOBAL %own"
    text = spirv.disassemble(compile_spirv(wrap_body(f"{body}\nstore i32 %x, GLOBAL %own.z")))
    assert re.findall(r"(OpLoad|OpStore) \S+ \S+ (\w.*)", text) == [
        ("OpLoad", "Volatile"),
        ("OpStore", "Volatile"),
    ]
