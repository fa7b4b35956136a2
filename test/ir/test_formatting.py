"""Every formatting and dialect gives the same result in every form as LLVM's own formatting."""

import random
import re
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm
import pytest
from llvmlite import ir

from harness.drivers.tools import CASES
from harness.generators import layouts, shapes
from harness.oracles import jit
from harness.oracles.llvm_cfg import assert_same_cfg, print_with_llvm
from llvm_structurize import structurize

INPUTS = {p.stem: p.read_text("utf-8") for p in Path(__file__).with_name("inputs").glob("*.ll")}
TEXTS = INPUTS | {
    "hints": (CASES / "branch-and-loop-hints.ll").read_text(),
    "cleanup": (CASES / "returns-through-shared-cleanup.ll").read_text(),
    "merge-calls": (CASES / "spirv-merge-calls.ll.txt").read_text(),
    "numbered": shapes.generate(
        "irreducible", 12, 1, numbered=True, corner_cases=True, types=("pointer",)
    ),
}
every_form = pytest.mark.parametrize("form", layouts.FORMS)


@cache
def get_reference_output(name, form):
    return structurize(TEXTS[name], form, verify_each=True)


@pytest.mark.parametrize("layout", layouts.LAYOUTS)
@pytest.mark.parametrize("name", sorted(TEXTS))
def test_formatting_does_not_change_the_result(name, layout):
    text = layout(TEXTS[name], random.Random(1))
    assert_same_cfg(text)
    for form in layouts.FORMS if text != TEXTS[name] else ():
        assert print_with_llvm(structurize(text, form)) == print_with_llvm(
            get_reference_output(name, form)
        ), form


@every_form
@pytest.mark.parametrize("layout", layouts.LAYOUTS)
def test_function_already_in_the_form_is_unchanged(layout, form):
    text = layout(get_reference_output("numbered", form), random.Random(2))
    assert structurize(text, form) == text


@every_form
@pytest.mark.parametrize("layout", layouts.WHITESPACE_STYLES)
def test_unedited_text_is_preserved(layout, form):
    def format_fragment(text):
        return layout(text, rng) + " "

    rng = random.Random(3)
    before = format_fragment("declare void @g(i8*)\ndefine i32 @f(i1 %c, i1 %d, i8* %p) {\n")
    first = format_fragment("call void @g(i8* %p)\n%x = load i8, i8* %p, align 1\n")
    after = format_fragment("}\ndefine void @straight() {\nadd i32 1, 2\nret void\n}\n")
    text = (
        f"{before}e: br i1 %c, label %a, label %b a: {first} br i1 %d, label %a, label %b "
        "b: %y = phi i8 [ 0, %e ], [ %x, %a ] br i1 %d, label %one, label %two "
        f"one: ret i32 1 two: call void @g(i8* null) ret i32 2 {after}"
    )
    result = structurize(text, form)
    assert result != text
    assert result.startswith(before)
    assert first in result
    assert after[1:] in result


@every_form
def test_new_lines_match_the_input_line_endings(form):
    result = structurize(TEXTS["numbered"].replace("\n", "\r\n"), form)
    assert result == get_reference_output("numbered", form).replace("\n", "\r\n")


@every_form
def test_a_byte_order_mark_is_dropped_since_llvm_rejects_it(form):
    assert structurize("\ufeff" + TEXTS["hints"], form) == get_reference_output("hints", form)


@every_form
@pytest.mark.parametrize("name", sorted(INPUTS))
def test_bitcode_and_text_give_the_same_result(name, form):
    with llvm.create_context() as context, llvm.parse_assembly(TEXTS[name], context) as module:
        bitcode = module.as_bitcode()
    with llvm.create_context() as context, llvm.parse_bitcode(bitcode, context) as module:
        expected = structurize(str(module), form)
    with llvm.create_context() as context:
        actual = str(llvm.parse_bitcode(structurize(bitcode, form), context))
    assert (
        print_with_llvm(actual).partition("define")[2]
        == print_with_llvm(expected).partition("define")[2]
    )


@every_form
def test_comments_in_an_empty_block_are_preserved_and_ignored(form):
    text = TEXTS["cleanup"].replace("\n  br ", "\n; CHECK: br\n  br ")
    result = structurize(text, form)
    assert print_with_llvm(result) == print_with_llvm(get_reference_output("cleanup", form))
    assert result.count("; CHECK: br") >= text.count("; CHECK: br")


@every_form
@pytest.mark.parametrize("seed", range(6))
def test_legacy_labels_are_preserved_and_numbers_are_consecutive(seed, form):
    text = layouts.use_legacy_labels(
        shapes.generate_sample(seed, numbered=True, corner_cases=True, blocks=20), None
    )
    result = structurize(text, form)
    assert not re.search(r"(?m)^\d+:|poison", result)
    body = result.partition("define")[2]
    numbers = [int(n) for n in re.findall(r"(?m)(?:^; <label>:|^  %(?=\d+ =))(\d+)", body)]
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    jit.assert_same_behavior(text, result)


@every_form
def test_predecessor_comments_are_updated(form):
    def parse_predecessor_comments(text):
        matches = re.findall(r"(?m)^(?:; <label>:)?(\d+):? +; preds = (.*)", text)
        return {label: sorted(names.split(", ")) for label, names in matches}

    def print_with_llvm(text):
        return str(llvm.parse_assembly(text, llvm.create_context()))

    for text in (
        print_with_llvm(TEXTS["numbered"]),
        layouts.use_legacy_labels(print_with_llvm(TEXTS["numbered"]), None),
    ):
        result = structurize(text, form)
        assert parse_predecessor_comments(result)
        assert (
            parse_predecessor_comments(result).items()
            <= parse_predecessor_comments(print_with_llvm(result)).items()
        )


REPAIRED_VALUE_TYPES = {
    "fn": "i32 (i32)*",
    "procedure": "void ()*",
    "variadic": "i32 (i8*, ...)*",
    "maker": "void (i32)* (%pair*, <2 x i32>)*",
    "far": "void (i32) addrspace(1)*",
    "passed": "i32 (i32)*",
    "stored": "i32 (i32)**",
    "loaded": "i32*",
    "base": "[4 x %pair]*",
    "shared": "i32 addrspace(3)*",
    "counter": "i64*",
    "byval": "%pair*",
    "right": "i8*",
    "struct": "{ i32, [2 x i8*] }",
}


@every_form
def test_typed_pointers_keep_their_types(form):
    """LLVM 22 reads any pointer type as `ptr`, so its verifier cannot see a wrong one."""
    result = get_reference_output("typed-pointers", form)
    # SPIR-V's merge intrinsics exist only in versions of LLVM that have `ptr`.
    assert not re.search(r"\bptr\b|poison", re.sub(r".*@llvm\.spv\..*", "", result))
    phis = re.findall(r"= phi (.*?) (\[ .*)", result)
    for name, expected in REPAIRED_VALUE_TYPES.items():
        assert {type_ for type_, entries in phis if f"[ %{name}," in entries} <= {expected}
    if form == "structurizecfg":
        assert all(f"[ %{name}," in result for name in REPAIRED_VALUE_TYPES)


@every_form
def test_debug_records_and_calls_survive_and_give_the_same_code(form):
    records, calls = (
        get_reference_output("debug-records", form),
        get_reference_output("debug-calls", form),
    )
    assert records.count("#dbg_value") == calls.count("call void @llvm.dbg.value") == 4
    assert (
        print_with_llvm(records).partition("\n}")[0] == print_with_llvm(calls).partition("\n}")[0]
    )


@every_form
def test_input_names_that_collide_with_generated_names_are_preserved(form):
    result = get_reference_output("colliding-names", form)
    assert "{\nFlow:\n" in result
    assert "%Flow1 = call i1 @more()" in result
    assert '%"é;\\22" = add i32 %x' in result


@every_form
@pytest.mark.parametrize("name", ["%1", '%"x"'])
def test_new_name_is_separated_from_the_next_token(name, form):
    text = (
        "define i32 @f(i1 %c, i1 %d) { br label %head head: br i1 %c, label %body, label %early "
        f"body: {name} = add i32 1, 2 br i1 %d, label %head, label %after "
        f"after: %r = trunc i32{name}to i8 %s = add i32 1, {name}ret i32 %s early: ret i32 0 }}"
    )
    jit.assert_same_behavior(text, structurize(text, form), [(0, 0), (1, 0)])


def test_a_merge_intrinsic_is_declared_once():
    declaration = "declare void @llvm.spv.selection.merge.p0(ptr, i32 immarg)\n"
    for start in ("; we declare it here\n" + declaration, "; " + declaration):
        result = structurize(start + TEXTS["cleanup"], "spirv-structurizer")
        assert result.count("\n" + declaration) == 1


@every_form
def test_llvmlite_ir_module_is_structurized(form):
    i32 = ir.IntType(32)
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(i32, [i32, i32]), "f")
    entry, header, body, early, done = (function.append_basic_block() for _ in range(5))
    builder = ir.IRBuilder(entry)
    slot = builder.alloca(i32)
    builder.branch(header)
    builder.position_at_end(header)
    count = builder.phi(i32, "the count")
    builder.store(count, slot)
    builder.cbranch(builder.icmp_signed("==", count, function.args[0]), early, body)
    builder.position_at_end(body)
    step = builder.add(count, i32(1))
    builder.switch(step, header).add_case(i32(6), done)
    count.add_incoming(i32(0), entry)
    count.add_incoming(step, body)
    ir.IRBuilder(early).ret(function.args[1])
    builder.position_at_end(done)
    builder.ret(builder.mul(builder.load(slot), step))
    assert_same_cfg(str(module))
    jit.assert_same_behavior(str(module), structurize(module, form, verify_each=True))
