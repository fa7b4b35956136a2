"""Images are accessed by whole texels, and declare the capability that their format needs."""

import random
import re

import llvmlite.binding as llvm
import pytest

from harness.drivers import spirv
from harness.generators.ir_shader import format_handle, wrap_body
from harness.oracles import cpu_shader
from llvm_structurize import StructurizeError
from llvm_structurize.targets import compile_spirv
from llvm_structurize.targets.spirv.lowering.module import lower_module

RGBA32F, R32F, RG32F, RGBA32I, R64UI = 1, 3, 6, 21, 40
EXTENDED_FORMATS = "OpCapability StorageImageExtendedFormats"


def create_shader(access, image_format=RGBA32F, texel_size=16, component="float", lane_count=1):
    """Return a shader that runs `access`, in which `%texel` points to texel `%x` of an image."""
    type_ = f'target("spirv.Image", {component}, 5, 2, 0, 0, 2, {image_format})'
    body = f"""{format_handle("%image", type_, 1)}
  %texel = call dereferenceable({texel_size}) GLOBAL @llvm.spv.resource.getpointer({type_} %image, i32 %x)
  {access}"""  # noqa: E501
    return wrap_body(body, lane_count=lane_count)


def compile_to_text(shader):
    spv = compile_spirv(shader)
    spirv.validate(spv)
    return spirv.disassemble(spv)


@pytest.mark.parametrize(
    ("image_format", "texel_size", "stored_type", "needs_read"),
    [
        (R32F, 4, "float", False),
        (RG32F, 8, "float", True),
        (RG32F, 8, "<2 x float>", False),
        (RGBA32F, 16, "<2 x float>", True),
        (RGBA32F, 16, "<3 x float>", False),  # An `RWBuffer<float3>`.
        (RGBA32F, 16, "<4 x float>", False),
    ],
)
def test_only_a_store_to_part_of_a_texel_reads_it(
    image_format, texel_size, stored_type, needs_read
):
    access = f"store {stored_type} zeroinitializer, GLOBAL %texel"
    text = compile_to_text(create_shader(access, image_format, texel_size))
    assert (text.count("OpImageRead"), text.count("OpImageWrite")) == (needs_read, 1)
    assert (EXTENDED_FORMATS in text) == (image_format == RG32F)


def test_components_are_read_and_written_at_any_offset():
    """No device of the tests binds an image, so the CPU runs the IR before and after lowering.

    There an image is the buffer, and texel `%x` starts at word `%x`.
    """
    access = """%first = getelementptr i32, GLOBAL %texel, i32 %y
  %second = getelementptr i32, GLOBAL %texel, i32 %z
  %last = getelementptr i32, GLOBAL %texel, i32 3
  %pair = load <2 x i32>, GLOBAL %first, align 4
  %single = load float, GLOBAL %last
  store float %single, GLOBAL %first
  store <2 x i32> %pair, GLOBAL %second, align 4"""
    shader, rng, words = create_shader(access, lane_count=9), random.Random(0), []
    for lane in range(9):
        words += [16 * lane + 4, *divmod(lane, 3), *[rng.getrandbits(30) for _ in range(13)]]
    lowered = lower_module(str(llvm.parse_assembly(shader))).text
    lowered = re.sub(r"@resource\.name = external .*", "", lowered)  # Unused, and undefined.
    assert "load <4 x float>" in lowered
    assert cpu_shader.run_shader(lowered, words) == cpu_shader.run_shader(shader, words) != words


def test_a_signed_format_is_read_with_sign_extension():
    access = "%value = load i32, GLOBAL %texel\nstore i32 %value, GLOBAL %own"
    text = compile_to_text(create_shader(access, RGBA32I, component="i32"))
    assert "SignExtend" in text and EXTENDED_FORMATS not in text


@pytest.mark.parametrize(
    ("access", "image_format", "reason"),
    [
        ("store i8 0, GLOBAL %texel", RGBA32I, "only by components of its texels"),
        ("call void @llvm.memset(GLOBAL %texel, i8 0, i32 8, i1 false)", RGBA32I, "by components"),
        ("atomicrmw add GLOBAL %texel, i32 1 monotonic", RGBA32I, "an atomic operation on the"),
        ("store i32 0, GLOBAL %texel", R64UI, "has the 64-bit format 40"),
    ],
)
def test_an_unsupported_access_is_an_error(access, image_format, reason):
    with pytest.raises(StructurizeError, match=reason):
        compile_spirv(create_shader(access, image_format, component="i32"))
