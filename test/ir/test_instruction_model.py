"""Types, layouts, operations and edits agree with LLVM."""

import ctypes
import itertools

import llvmlite.binding as llvm
import pytest

from llvm_structurize import parse_module, structurize
from llvm_structurize.ir.data_layout import DataLayout
from llvm_structurize.ir.editor import FunctionEditor
from llvm_structurize.ir.folding import evaluate_binary, evaluate_compare
from llvm_structurize.ir.ir_builder import IRBuilder
from llvm_structurize.ir.operations import Operation
from llvm_structurize.ir.types import I32
from llvm_structurize.targets.spirv import DEFAULT_TRIPLE

TYPES = [
    *("i1", "i20", "i48", "i128", "half", "ptr addrspace(3)", "<3 x float>", "<5 x i3>"),
    *("[3 x <3 x i16>]", "{ i8, double, i8 }", "<{ i8, <4 x i32> }>", "{}", "%node"),
]
NODE = "%node = type { i8, [2 x { ptr, i16 }] }\n"


@pytest.mark.parametrize("text", TYPES)
def test_type_layout_matches_llvm(text):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    if llvm.llvm_version_info < (22,):
        pytest.skip("this llvmlite has no SPIR-V target")
    data = llvm.Target.from_triple(DEFAULT_TRIPLE).create_target_machine().target_data
    source = f"{NODE}@g = external global {text}\n"
    module = llvm.parse_assembly(source)
    expected = module.get_global_variable("g").global_value_type
    layout = DataLayout().get_layout(parse_module(source).types.parse(text))
    assert layout.size == data.get_abi_size(expected)
    assert layout.alignment == data.get_abi_alignment(expected)
    assert list(layout.field_offsets) == [
        data.get_element_offset(expected, index) for index in range(len(layout.field_offsets))
    ]


def test_type_is_interned_and_parsed_in_any_layout():
    types = parse_module('%"a b" = type <{i8 ; }\n, %"a b"*}>').types
    struct = types.parse('%"a b"')
    assert struct is types.parse('%"a b"') and struct.is_packed
    assert [member.kind for member in struct.members] == ["integer", "pointer"]
    target = types.parse('target("spirv.Image",<2 x i8>, 5,2)')
    assert (target.name, target.members[0].length, target.parameters) == ("spirv.Image", 2, [5, 2])


def test_an_operation_has_its_name_types_and_keywords():
    module = parse_module("""define void @f(ptr %p, <2 x i8> %v) {
  %m = tail call <2 x i8> @llvm.umax.v2i8(<2 x i8> %v, <2 x i8> splat (i8 7)) [ "tag"(ptr %p) ]
  %c = cmpxchg ptr %p, i16 0, i16 1 syncscope("acquire") release monotonic, align 8
  ret void
}""")
    call, exchange = (
        Operation(each, module) for each in module.functions[0].blocks[0].instructions
    )
    assert (call.name, call.type.length) == ("llvm.umax", 2)
    assert [operand.is_constant for operand in call.operands] == [False, True]
    assert (exchange.alignment, exchange.sync_scope) == (8, "acquire")
    assert (exchange.orderings, exchange.type.length) == (["release", "monotonic"], 2)


def test_edits_keep_all_other_text():
    text = """declare i32 @g(i32)
define i32 @f(i32 %x) {
  %a = call i32 @g(i32 %x)  ; kept
  %b = add  i32 %a, 0
  %c = mul i32 %b, %b
  ret i32 %c
}"""
    module = parse_module(text)
    editor = FunctionEditor(module.functions[0])
    (call,), (add,) = editor.find_calls("@g"), editor.find_instructions("add")
    editor.replace(call, "%y = sub i32 0, %x", "%a = call i32 @g(i32 %y)")
    editor.erase(add)
    editor.commit()
    module.functions[0].replace_uses({"%b": "%a"})
    expected = text.replace(
        "%a = call i32 @g(i32 %x)", "%y = sub i32 0, %x\n  %a = call i32 @g(i32 %y)"
    )
    assert str(module) == expected.replace("%b = add  i32 %a, 0", "").replace("%b", "%a")


def test_builder_emits_a_loop_without_dead_code():
    module = parse_module("define i32 @f(i32 %n) {\nunreachable\n}")
    builder = IRBuilder(module.functions[0])
    builder.start_block(builder.create_block("entry"))
    count, zero = builder.create_argument(I32, "%n"), builder.get_constant(I32, 0)
    _, total, _ = builder.create_loop(
        [zero, zero, count],
        lambda state: state[0].compare("ult", count),
        lambda state: [state[0] + 1, state[1] + state[0] * 4, state[2] // 3],
    )
    builder.create_return(total + 0)
    builder.finish()
    text = structurize(str(module), "verify")
    assert (text.count("phi"), "udiv" in text, "mul" in text) == (2, False, False)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    function = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(engine.get_function_address("f"))
    assert function(5) == 4 * sum(range(5))


def test_constant_folding_matches_llvm():
    opcodes = [
        "add",
        "sub",
        "mul",
        "and",
        "or",
        "xor",
        "shl",
        "lshr",
        "ashr",
        "udiv",
        "urem",
        "sdiv",
    ]
    predicates = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]
    lines, expected = [], []
    for left, right in itertools.product((0, 1, 7, 129, 255), (1, 7, 200)):
        for opcode in opcodes[: 6 if right > 7 else 9] + opcodes[9:]:
            lines.append(f"{opcode} i8 {left}, {right}")
            expected.append(evaluate_binary(opcode, left, right, 8))
        for predicate in predicates:
            lines.append(f"zext i1 %c{len(lines)} to i8 ; icmp {predicate} i8 {left}, {right}")
            expected.append(int(evaluate_compare(predicate, left, right, 8)))
    functions = []
    for index, line in enumerate(lines):
        compare = f"%c{index} = {line.partition('; ')[2]}" if ";" in line else ""
        functions.append(f"define i8 @f{index}() {{\n{compare}\n%r = {line}\nret i8 %r\n}}")
    module = llvm.parse_assembly("\n".join(functions))
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    engine = llvm.create_mcjit_compiler(module, machine)
    signature = ctypes.CFUNCTYPE(ctypes.c_uint8)
    actual = [signature(engine.get_function_address(f"f{n}"))() for n in range(len(lines))]
    assert actual == expected
