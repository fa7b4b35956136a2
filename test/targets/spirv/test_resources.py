"""Constant buffers, buffer lengths, images, stage variables and choices among resources."""

import re

import pytest

from harness.drivers import consumers, spirv
from harness.drivers.consumers import READ_ONLY_STORAGE, STORAGE, UNIFORM, Binding, Job
from harness.drivers.tools import get_llvm_source
from harness.generators.ir_shader import BUFFER, create_buffer, format_handle, wrap_body
from llvm_structurize.targets import compile_spirv


def run_on_all_devices(ir, words, bindings):
    """Return the storage buffers after `ir`, on which all devices must agree."""
    spv = compile_spirv(ir)
    spirv.validate(spv)
    first, *others = consumers.run_on_devices({0: Job(spv, words, 1, bindings)}).values()
    assert len(others) == 2 and others == [first, first]
    return first


@pytest.mark.parametrize(
    ("fields", "word_count", "bound_count"),
    [("i32", 1, 1), ("i32, float, i32, i32, i32", 5, 5), ("<4 x i32>", 4, 4), ("[7 x i32]", 7, 8)],
)
def test_a_constant_buffer_is_read_at_any_byte(fields, word_count, bound_count):
    """The host binds `bound_count` words, which is the least that wgpu accepts for `fields`."""
    type_ = f'target("spirv.VulkanBuffer", {{ {fields} }}, 2, 0)'
    body = f"""{format_handle("%constants", type_, 1)}
  %start = call ptr addrspace(12) @llvm.spv.resource.getpointer({type_} %constants, i32 0)
  %address = getelementptr i8, ptr addrspace(12) %start, i32 %x
  %value = load i32, ptr addrspace(12) %address, align 1
  store i32 %value, GLOBAL %own"""
    data, offsets = bytes(range(1, 4 * word_count + 1)), range(4 * word_count - 3)
    words = [int.from_bytes(data[n : n + 4], "little") for n in offsets]
    inputs = create_buffer([(offset,) for offset in offsets])
    shader = wrap_body(body, lane_count=len(offsets))
    actual = run_on_all_devices(
        shader, inputs, (Binding(1, UNIFORM, [*words[::4], 0][:bound_count]),)
    )
    assert actual == create_buffer([(word,) for word in words])


MEMBERS = 'i32, target("spirv.Padding", 12), <4 x i32>, i32'
CBUFFER_LAYOUTS = {
    "padding": f"<{{ {MEMBERS} }}>",
    "offsets": 'target("spirv.Layout", { i32, <4 x i32>, i32 }, 36, 0, 16, 32)',
}


@pytest.mark.parametrize("layout", CBUFFER_LAYOUTS)
def test_the_members_of_a_cbuffer_are_at_their_offsets(layout):
    type_ = f'target("spirv.VulkanBuffer", {CBUFFER_LAYOUTS[layout]}, 2, 0)'
    declarations = f"""@handle = global {type_} poison
@first = external hidden addrspace(12) global i32
@row = external hidden addrspace(12) global <4 x i32>
@last = external hidden addrspace(12) global i32
!hlsl.cbs = !{{!0}}
!0 = !{{ptr @handle, ptr addrspace(12) @first, ptr addrspace(12) @row, ptr addrspace(12) @last}}"""
    body = f"""{format_handle("%constants", type_, 1)}
  store {type_} %constants, ptr @handle
  %first = load i32, ptr addrspace(12) @first
  %row = load <4 x i32>, ptr addrspace(12) @row
  %last = load i32, ptr addrspace(12) @last
  store i32 %first, GLOBAL %own
  store i32 %last, GLOBAL %own.y
  store <4 x i32> %row, GLOBAL %own.z, align 4"""
    constants = Binding(1, UNIFORM, list(range(10, 22)))
    spv = compile_spirv(wrap_body(body, declarations))
    spirv.validate(spv)
    (actual,) = consumers.lavapipe.run_all([Job(spv, [0] * 6, 1, (constants,))])
    assert actual == [10, 18, 14, 15, 16, 17]


def test_a_row_of_a_constant_buffer_stays_a_vector():
    type_ = 'target("spirv.VulkanBuffer", { <4 x float> }, 2, 0)'
    body = f"""{format_handle("%constants", type_, 1)}
  %start = call ptr addrspace(12) @llvm.spv.resource.getpointer({type_} %constants, i32 0)
  %row = load <4 x float>, ptr addrspace(12) %start
  store <4 x float> %row, ptr addrspace(8) @color"""
    declarations = """
@color = external hidden addrspace(8) global <4 x float>, !spirv.Decorations !0
!0 = !{!{i32 30, i32 0}}"""
    assembly = compile_spirv(wrap_body(body, declarations), filetype="asm").decode()
    assert "OpBitcast" in assembly and "OpComposite" not in assembly


def test_push_constants_are_a_block_of_words():
    declarations = "@settings = external hidden addrspace(13) global { i32, [2 x i16], i32 }"
    body = """%address = getelementptr i16, ptr addrspace(13) @settings, i32 %x
  %value = load i16, ptr addrspace(13) %address
  store i16 %value, GLOBAL %own"""
    spv = compile_spirv(wrap_body(body, declarations))
    spirv.validate(spv)
    text = spirv.disassemble(spv)
    assert re.search(r"OpVariable \S+ PushConstant", text)
    length = re.search(r"OpTypeArray \S+ (\S+)", text)[1]
    assert re.search(rf"{length} = OpConstant \S+ 3\n", text)


@pytest.mark.parametrize(
    ("initializer", "expected"),
    [('c"Data\\00x\\00"', "Data"), ('c"Lengths"', "Lengths"), ("zeroinitializer", "resource")],
)
def test_a_resource_is_named_by_its_string(initializer, expected):
    shader = wrap_body("store i32 1, GLOBAL %own")
    shader = shader.replace('[2 x i8] c"R\\00"', f"[7 x i8] {initializer}")
    assert re.search(rf'OpName \S+ "{expected}"', compile_spirv(shader, filetype="asm").decode())


def test_a_resource_without_a_string_has_a_default_name():
    shader = wrap_body("store i32 1, GLOBAL %own").replace("ptr @resource.name", "ptr null")
    assert re.search(rb'OpName \S+ "resource"', compile_spirv(shader, filetype="asm"))


def test_variables_keep_their_names_for_debuggers():
    names = {"@X": "X", "@tile.sum": "tile_sum", '@"2 d"': "_2_d_"}
    declarations = "\n".join(f"{name} = addrspace(3) global i32 undef" for name in names)
    body = "\n".join(f"store i32 %x, ptr addrspace(3) {name}" for name in names)
    assembly = compile_spirv(wrap_body(body, declarations), filetype="asm").decode()
    assert set(re.findall(r'OpName \S+ "(\w+)\.\d+"', assembly)) == set(names.values())


def test_the_length_of_a_buffer_counts_its_elements():
    type_ = 'target("spirv.VulkanBuffer", [0 x <3 x float>], 12, 0)'
    body = f"""{format_handle("%points", type_, 1)}
  %count = call i32 @llvm.spv.resource.getdimensions.x({type_} %points)
  store i32 %count, GLOBAL %own"""
    points = Binding(1, READ_ONLY_STORAGE, [0] * 15)
    assert run_on_all_devices(wrap_body(body), create_buffer([()]), (points,))[0] == 5


def test_a_handle_passes_through_memory_and_selects_a_buffer():
    body = f"""{format_handle("%other", BUFFER, 1)}
  %table = alloca [2 x {BUFFER}]
  %second = getelementptr {BUFFER}, ptr %table, i32 1
  store {BUFFER} %buffer, ptr %table
  store {BUFFER} %other, ptr %second
  %entry.address = getelementptr {BUFFER}, ptr %table, i32 %x
  %chosen = load {BUFFER}, ptr %entry.address
  %word = call GLOBAL @llvm.spv.resource.getpointer({BUFFER} %chosen, i32 %y)
  store i32 %z, GLOBAL %word"""
    inputs = create_buffer([(0, 5, 50), (1, 1, 60)])
    actual = run_on_all_devices(
        wrap_body(body, lane_count=2), inputs, (Binding(1, STORAGE, [7, 7]),)
    )
    assert actual == [*inputs[:5], 50, *inputs[6:], 7, 60]


def test_each_lane_updates_the_counter_that_it_selects():
    counter = 'target("spirv.VulkanBuffer", i32, 12, 1)'
    bind = f"call {counter} @llvm.spv.resource.counterhandlefrombinding({BUFFER} %buffer"
    body = f"""%first = {bind}, i32 1, i32 0)
  %second = {bind}, i32 2, i32 0)
  %is.first = trunc i32 %x to i1
  %chosen = select i1 %is.first, {counter} %first, {counter} %second
  %step = trunc i32 %y to i8
  %count = call i32 @llvm.spv.resource.updatecounter({counter} %chosen, i8 %step)
  store i32 %count, GLOBAL %own"""
    spv = compile_spirv(wrap_body(body, lane_count=2))
    spirv.validate(spv)
    counters = Binding(1, STORAGE, [10]), Binding(2, STORAGE, [20])
    (actual,) = consumers.lavapipe.run_all(
        [Job(spv, create_buffer([(1, 1), (0, -1)]), 1, counters)]
    )
    # The result is the value before an increment, or after a decrement.
    assert actual == [*create_buffer([(10, 1), (19, -1)]), 11, 19]


def compile_hlsl(source, level):
    headers = ["-isystem", str(get_llvm_source("clang/lib/Headers"))]
    return compile_spirv(
        spirv.compile_hlsl(source, level, headers), triple="spirv1.6-unknown-vulkan1.3-compute"
    )


@pytest.mark.parametrize("level", [0, 3])
def test_a_counter_is_the_next_unused_binding(level):
    source = """[[vk::binding(0)]] RWStructuredBuffer<uint> Words;
[numthreads(4, 1, 1)] void main() { uint index = Words.IncrementCounter(); Words[index] = index; }
"""
    job = Job(compile_hlsl(source, level), [9] * 8, 1, (Binding(1, STORAGE, [2]),))
    for actual in consumers.run_on_devices({0: job}).values():
        assert actual == [9, 9, 2, 3, 4, 5, 9, 9, 6]


@pytest.mark.parametrize("level", [0, 3])
def test_images_and_arrays_of_resources_are_valid(level):
    source = """namespace scene { cbuffer Settings { float scale; } }
RWBuffer<float4> Colors;
RWBuffer<int2> Pairs;
RWStructuredBuffer<float> Layers[4];
[numthreads(4, 1, 1)] void main(uint lane : SV_GroupIndex) {
  Colors[lane].y = Layers[NonUniformResourceIndex(lane)][0] * scene::scale;
  Pairs[lane] += 1;
}"""
    spv = compile_hlsl(source, level)
    spirv.validate(spv)
    text = spirv.disassemble(spv)
    # The store of one component reads the texel first.
    assert (text.count("OpImageRead"), text.count("OpImageWrite")) == (2, 2)
    assert re.search(r"OpDecorate \S+ NonUniform", text)


def test_stage_variables_keep_their_types():
    ir = """target triple = "spirv-unknown-vulkan1.3-vertex"
@position = external hidden addrspace(7) externally_initialized constant <4 x float>, !spirv.Decorations !0
@color = external hidden addrspace(8) global <4 x float>, !spirv.Decorations !0
define void @main() "hlsl.shader"="vertex" {
  %bits = load i32, ptr addrspace(7) getelementptr (i8, ptr addrspace(7) @position, i32 12)
  %element = getelementptr float, ptr addrspace(8) @color, i32 %bits
  store float 1.0, ptr addrspace(8) %element
  ret void
}
!0 = !{!{i32 30, i32 0}}"""  # noqa: E501
    spv = compile_spirv(ir)
    spirv.validate(spv)
    text = spirv.disassemble(spv)
    vector = re.search(r"(\S+) = OpTypeVector \S+ 4", text)[1]
    assert re.findall(r"OpTypePointer (?:In|Out)put (\S+)", text) == [vector, vector]


@pytest.mark.parametrize("stage", ["vertex", "pixel"])
@pytest.mark.parametrize("has_built_in", [False, True])
def test_strict_arithmetic_in_a_graphics_stage_reads_one_built_in(stage, has_built_in):
    type_, number = ("i32", 42) if stage == "vertex" else ("<4 x float>", 15)
    source = "@built.in" if has_built_in else "@input"
    ir = f"""target triple = "spirv-unknown-vulkan1.3-{stage}"
@built.in = external hidden addrspace(7) constant {type_}, !spirv.Decorations !0
@input = external hidden addrspace(7) constant float, !spirv.Decorations !1
@output = external hidden addrspace(8) global float, !spirv.Decorations !1
define void @main() "hlsl.shader"="{stage}" {{
  %x = load float, ptr addrspace(7) {source}
  %difference = fsub float %x, %x
  store float %difference, ptr addrspace(8) @output
  ret void
}}
!0 = !{{!{{i32 11, i32 {number}}}}}
!1 = !{{!{{i32 30, i32 0}}}}"""
    spv = compile_spirv(ir)
    spirv.validate(spv)
    text = spirv.disassemble(spv)
    assert text.count("BuiltIn") == 1 and "NoContraction" in text
    left, right = re.search(r"OpFSub \S+ (\S+) (\S+)", text).groups()
    assert left != right


def test_a_choice_between_elements_of_a_descriptor_array_is_nonuniform():
    body = f"""{format_handle("%first", BUFFER, 1, 2, 0)}
  {format_handle("%second", BUFFER, 1, 2, 1)}
  %is.odd = trunc i32 %x to i1
  %chosen = select i1 %is.odd, {BUFFER} %first, {BUFFER} %second
  %word = call GLOBAL @llvm.spv.resource.getpointer({BUFFER} %chosen, i32 %y)
  store i32 %z, GLOBAL %word"""
    spv = compile_spirv(wrap_body(body), triple="spirv1.6-unknown-vulkan1.3-compute")
    spirv.validate(spv)
    assert re.search(r"OpDecorate \S+ NonUniform", spirv.disassemble(spv))


def test_a_half_in_a_buffer_or_a_stage_variable_declares_16_bit_storage():
    ir = f"""target triple = "spirv-unknown-vulkan1.3-vertex"
@resource.name = private constant [2 x i8] c"R\\00"
@output = external hidden addrspace(8) global <2 x half>, !spirv.Decorations !0
define void @main() "hlsl.shader"="vertex" {{
  {format_handle("%buffer", BUFFER, 0)}
  %start = call ptr addrspace(11) @llvm.spv.resource.getpointer({BUFFER} %buffer, i32 0)
  %pair = load <2 x half>, ptr addrspace(11) %start
  store <2 x half> %pair, ptr addrspace(8) @output
  ret void
}}
!0 = !{{!{{i32 30, i32 0}}}}"""
    spv = compile_spirv(ir)
    spirv.validate(spv)
    capabilities = consumers.get_optional_capabilities(spv)
    assert capabilities >= {"StorageBuffer16BitAccess", "StorageInputOutput16"}
