"""Test that no image, sampler or logical pointer gets a new phi under a Vulkan triple."""

import re

import networkx as nx
import pytest

from harness.generators import shaders
from llvm_structurize import StructurizeError, parse_module, structurize

VULKAN = 'target triple = "spirv-unknown-vulkan1.3-compute"\n'
IMAGE, SAMPLER = 'target("spirv.Image", i32, 5, 2, 0, 0, 2, 33)', 'target("spirv.Sampler")'
BINDING = "@llvm.spv.resource.handlefrombinding(i32 0, i32 1, i32 4, i32 %i, ptr @table)"
VALUES = {
    "image": (IMAGE, f"call {IMAGE} {BINDING}"),
    "sampler": (SAMPLER, f"call {SAMPLER} {BINDING}"),
    "pointer": ("ptr", "getelementptr [8 x i32], ptr @table, i32 0, i32 %i"),
}


def build_two_exit_loop(definition, use):
    """Return @f with a loop that defines %value in only some iterations, and runs `use` on one of
    its two exits."""
    return f"""
@table = internal global [8 x i32] zeroinitializer
declare void @emit(i32)
define i32 @f(i32 %a, i32 %b) {{
entry:
  %count = and i32 %a, 3
  %key = and i32 %b, 3
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i32 %i, %count
  br i1 %more, label %body, label %missed
body:
  %value = {definition}
  %next = add i32 %i, 1
  %hit = icmp eq i32 %i, %key
  br i1 %hit, label %found, label %head
found:
  {use}
  br label %done
missed:
  call void @emit(i32 -1)
  br label %done
done:
  call void @emit(i32 %i)
  ret i32 %i
}}
"""


def build_function_with_value(type_, definition):
    text = build_two_exit_loop(definition, f"call void @use({type_} %value)")
    return text + f"declare void @use({type_}) convergent\ndeclare {type_} @make()\n"


def get_phi_types(text):
    return set(
        re.findall(r"= phi (.*?) \[ ", structurize(text, "spirv-structurizer,verify<spirv>"))
    )


@pytest.mark.parametrize("kind", VALUES)
def test_handle_is_rematerialized(kind):
    type_, definition = VALUES[kind]
    assert type_ in get_phi_types(build_function_with_value(type_, definition))
    assert type_ not in get_phi_types(VULKAN + build_function_with_value(type_, definition))


@pytest.mark.parametrize("kind", VALUES)
def test_handle_that_cannot_be_rematerialized_is_an_error(kind):
    type_ = VALUES[kind][0]
    text = VULKAN + build_function_with_value(type_, f"call {type_} @make()")
    with pytest.raises(StructurizeError, match=rf"@f: .*{re.escape(type_)}.* new phi") as error:
        structurize(text, "spirv-structurizer")
    assert error.value.line


def test_buffer_pointer_is_correct_on_lavapipe(run_checked):
    buffer = 'target("spirv.VulkanBuffer", [0 x i32], 12, 1)'
    pointer = f"call ptr addrspace(11) @llvm.spv.resource.getpointer({buffer} %handle, i32 %index)"
    text = build_two_exit_loop(
        pointer, "%word = load i32, ptr addrspace(11) %value\n  call void @emit(i32 %word)"
    )
    text = text.replace("body:\n", "body:\n  %index = add i32 %lane.base, %i\n")
    run_checked(shaders.wrap_function(text))


def add_pointer_to_each_block(shader):
    """Return `shader` with a pointer to the lane's hash in each block, used by its children in the
    dominator tree."""
    (main,) = parse_module(shader).functions
    graph = nx.DiGraph((block, target) for block in main.blocks for target in block.successors)
    for block, dominator in nx.immediate_dominators(graph, main.blocks[0]).items():
        if dominator is not block:
            block.body = block.body.replace("%word.3", f"%hash.in.{dominator.name}")
    definition = re.search(r"%word.3 = (.*)", shader)[1]
    for block in main.blocks:
        block.append(f"%hash.in.{block.name} = {definition}")
    return shader.replace(main.source, str(main))


@pytest.mark.parametrize("shape", ["c-like", "gotos", "irreducible", "many-exits"])
@pytest.mark.parametrize("seed", range(2))
def test_pointers_defined_in_every_block_get_no_phi(run_checked, shape, seed):
    run_checked(add_pointer_to_each_block(shaders.generate(shape, 30, seed)))
