"""The top-level entities of a module: global names, address spaces and attributes."""

import llvmlite.binding as llvm
import pytest

from llvm_structurize import Module, parse_module


def test_an_empty_name_is_the_next_number():
    text = """@3 = global i8 0
@"" = global i8 1
declare void @""()
define void @""() { ret void }
define void @named() { ret void }
define void @9() { ret void }
define i8 @""() { ret i8 0 }
@used = global [2 x ptr] [ptr @6, ptr @10]
"""
    assert [function.name for function in parse_module(text).functions] == ["6", "named", "9", "10"]


@pytest.mark.parametrize("layout", ["", "e-p1:32:32-P2-A5-G1"])
@pytest.mark.parametrize(
    "suffix", ["", "addrspace(7)", 'unnamed_addr addrspace("G")', 'addrspace ( "P" ) nounwind']
)
def test_function_address_space_matches_llvm(layout, suffix):
    text = f'target datalayout = "{layout}"\n'
    text += f"define ptr addrspace(3) @f(ptr addrspace(4) %p) {suffix} {{ unreachable }}"
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        pointer = str(module.get_function("f").type)
    space = parse_module(text).functions[0].address_space
    assert pointer == (f"ptr addrspace({space})" if space else "ptr")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("store i8 poison, ptr null", "poison"),
        ("; poison", "undef"),
        ("#dbg_value(i8 poison, !1, !DIExpression(), !2) store i8 poison, ptr null", "poison"),
        ("store i8 poison, ptr null #dbg_value(i8 poison, !1, !DIExpression(), !2)", "poison"),
        ("#dbg_value(i8 poison, !1, !DIExpression(), !2)", "undef"),
        ("call void @llvm.dbg.value(metadata i8 poison, metadata !1, metadata !2)", "undef"),
    ],
)
def test_poison_is_used_only_if_code_already_uses_it(line, expected):
    assert Module(f"define void @f() {{\n{line}\nret void\n}}").undef_value == expected


@pytest.mark.parametrize("other_attributes", ["", '"target-cpu"="gfx90a"', "nounwind memory(none)"])
@pytest.mark.parametrize("attribute", ["convergent", "#0"])
def test_a_functions_attributes_end_where_the_next_definition_begins(other_attributes, attribute):
    text = f"""declare void @yes() {other_attributes} {attribute}
declare void @no() {other_attributes}
attributes #0 = {{ convergent }}
define void @defined() {other_attributes} {attribute} {{ ret void }}
define void @caller() {other_attributes} {{ call void @no() {attribute} ret void }}
"""
    assert parse_module(text).attributes.find_functions_with("convergent") == {"yes", "defined"}
