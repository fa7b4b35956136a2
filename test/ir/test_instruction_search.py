"""Each fast path of `Block` and `Instruction` agrees with the exact parser, in any layout."""

import copy
import pickle
import random

import pytest

from harness.drivers.tools import scaled
from harness.generators import layouts
from llvm_structurize import parse_module
from llvm_structurize.ir import Block, Instruction, Jump
from llvm_structurize.ir.instruction_search import find_literals
from llvm_structurize.ir.instructions import parse_instructions
from llvm_structurize.ir.operations import get_pointer_address_space

TEMPLATES = [
    "{result} = add nuw nsw i32 {value}, {value}",
    "{result} = or disjoint i16 {value}, {value}",
    "{result} = xor i1 {value}, true, !call !1",
    "{result} = and <2 x i1> {value}, <i1 true, i1 false>",
    "{result} = select i1 {value}, i1 {value}, i1 false",
    "{result} = select nnan i1 {value}, float {value}, float 1.000000e+00",
    "{result} = icmp samesign ult i32 {value}, {value}",
    "{result} = fcmp fast true float {value}, 0x3FF0000000000000",
    "{result} = atomicrmw volatile or ptr %p, i32 {value} seq_cst",
    "{result} = load i32, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @store, i32 4)",
    "{result} = load atomic <2 x i8>, ptr addrspace(1) %p acquire, align 4",
    "{result} = load volatile ptr addrspace(5), ptr %p",
    "{result} = sub i64 add (i64 ptrtoint (ptr @call to i64), i64 1), {value}",
    "{result} = tail call range(i32 0, 9) i32 @llvm.umax.i32(i32 {value}, i32 7) #0",
    '{result} = notail call i32 asm "or $0, %x = 1", "=s,v"(i32 {value}) "key"="value"',
    "{result} = extractvalue {{ i32, i1 }} %tail, 0",
    "{result} = freeze i32 %no.tail",
    'call void @"llvm.a b"(ptr @tail) [ "call"(i32 {value}) ]',
    "musttail call void (i32, ...) %p(i32 {value})",
    "call void @llvm.dbg.value(metadata i32 {value}, metadata !1, metadata !DIExpression())",
    "#dbg_value(i32 {value}, !1, !DIExpression(), !2)",
    "store i32 {value}, ptr %fence, align 4",
    "fence acquire",
]
VALUES = ["%x", "%or", "%call", "%7", '%"x"', '%"a = b"', "0", "-12", "undef"]
OPCODES = [
    "add",
    "sub",
    "or",
    "xor",
    "and",
    "select",
    "icmp",
    "fcmp",
    "load",
    "store",
    "call",
    "atomicrmw",
    "fence",
]


def build_block(*instructions):
    block = Block("block")
    for instruction in instructions:
        block.append(instruction)
    return block


def generate_block(rng):
    """Return a block of random instructions, in LLVM's layout or in a random one."""
    block = build_block()
    for index in range(rng.randrange(8)):
        result = rng.choice(["%v{}", "%1{}", "%store{}", '%"r {}"']).format(index)
        template = rng.choice(TEMPLATES)
        while "{value}" in template:
            template = template.replace("{value}", rng.choice(VALUES), 1)
        block.append(template.format(result=result))
    if rng.random() < 0.6:
        block.body = f" {rng.choice(layouts.WHITESPACE_STYLES)(block.body, rng)}\n"
    return block


@pytest.fixture(scope="module")
def samples():
    """Random blocks, each with its instructions from the exact parser."""
    blocks = [generate_block(random.Random(seed)) for seed in range(scaled(400, 20000))]
    return [(block, list(parse_instructions(block.body))) for block in blocks]


def get_spans(instructions):
    return [(each.offset, each.text) for each in instructions]


def test_find_instructions_agrees_with_the_parser(samples):
    rng = random.Random(0)
    for block, parsed in samples:
        opcodes = rng.sample(OPCODES, rng.choice([1, 3, 8]))
        expected = [each for each in parsed if each.opcode in opcodes]
        assert get_spans(block.find_instructions(*opcodes)) == get_spans(expected), block.body
        type_ = rng.choice(["i1", "i16", "i32"])
        expected = [each for each in expected if {t for t, _ in each.operands} == {type_}]
        actual = block.find_instructions(*opcodes, operand_type=type_)
        assert get_spans(actual) == get_spans(expected), block.body


def test_find_definition_agrees_with_the_parser(samples):
    for block, parsed in samples:
        expected = [each for each in reversed(parsed) if each.result]
        actual = [block.find_definition(each.result) for each in expected]
        assert get_spans(actual) == get_spans(expected), block.body
        assert block.find_definition("%x") is None


def test_call_queries_agree_with_the_parser(samples):
    for block, parsed in samples:
        calls = [each for each in parsed if each.opcode == "call"]
        intrinsics = [each for each in calls if "llvm." in each.callee]
        assert block.callees == [call.callee_name for call in calls], block.body
        assert get_spans(block.find_calls()) == get_spans(calls), block.body
        assert get_spans(block.find_calls("@none", "@llvm.")) == get_spans(intrinsics), block.body


def test_has_code_and_count_keywords_agree_with_the_parser(samples):
    for block, parsed in samples:
        for index, first in enumerate(parsed):
            expected = not all(each.is_debug for each in parsed[index:])
            assert block.has_code(first.offset) == expected, block.body
        expected = sum((each.opcode == "store") + ("volatile" in each.flags) for each in parsed)
        assert block.count_keywords("store", "volatile") == expected, block.body


def test_operand_fast_paths_agree_with_the_parser(samples):
    module = parse_module("")
    for _, parsed in samples:
        for each in parsed:
            assert each._get_fields() == each._parse(), each
            if each.opcode in ("icmp", "fcmp"):
                assert each.predicate == each.flags[-1]
            if each.opcode == "load":
                expected = module.types.parse(each.operands[0].type).address_space
                assert get_pointer_address_space(each, module) == expected, each


def test_find_literals_skips_names_comments_and_debug_records():
    text = "%100 = add i32 -345, 12 ; 678\n#dbg_value(i32 901, !100)\n%y = fneg float 1.5e+00"
    assert find_literals(text, 3) == {"-345", "1.5e+00"}


def test_asm_constraints_follow_the_assembly_text():
    call = Instruction('%x = call i32 asm sideeffect "a, =v", "=s,v"(i32 1)')
    assert (call.asm_constraints, call.callee_name) == (["=s", "v"], None)


def test_edits_update_the_cached_queries():
    block = build_block("%a = add i32 %x, 1", "%b = icmp eq i32 %a, 0", "fence acquire")
    add, compare, _ = block.instructions
    assert block.definitions == ["%a", "%b"]
    block.replace({add: "%c = add i32 %x, 2", compare: compare.format_with_predicate("ne")})
    assert block.definitions == ["%c", "%b"]
    block.append("%d = freeze i1 %b")
    assert block.find_definition("%d").opcode == "freeze"
    block.prepend(["%e = freeze i32 0", "%f = freeze i32 1"])
    block.erase(block.find_definition("%c"), block.find_definition("%e"))
    block.truncate(block.find_definition("%d"))
    assert block.body == "\n  %f = freeze i32 1\n  %b = icmp ne i32 %a, 0\n  fence acquire\n  "
    rest = block.split("rest", block.instructions[0].end)
    assert (block.definitions, rest.definitions) == (["%f"], ["%b"])
    assert isinstance(block.terminator, Jump) and block.successors == [rest]


def test_edit_with_a_stale_instruction_fails():
    block = build_block("%a = add i32 %x, 1", "fence acquire")
    add, fence = block.instructions
    block.erase(add)
    with pytest.raises(AssertionError, match="is not at offset"):
        block.erase(fence)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda block: pickle.loads(pickle.dumps(block))])
def test_clone_of_a_block_with_cached_instructions_is_independent(clone):
    block = build_block("%a = add i32 %x, 1")
    assert block.instructions[0].operands[1].value == "1"
    block.append("fence acquire")
    cloned = clone(block)
    block.append("fence release")
    cloned.instructions.clear()
    assert [each.opcode for each in cloned.instructions] == ["add", "fence"]
    assert len(block.instructions) == 3
