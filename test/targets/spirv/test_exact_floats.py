"""Float results that a driver's own instructions or optimizations would change are exact."""

import math
import random
import struct

from harness.drivers.tools import scaled
from harness.generators.ir_shader import create_buffer, wrap_body

LANE_COUNT = 64
AS_FLOATS = "\n".join(f"%f{name} = bitcast i32 %{name} to float" for name in "xyz")


def get_bits(number):
    return struct.unpack("<i", struct.pack("<f", number))[0]


def create_shader(computation):
    """Return a shader that stores %r, which `computation` derives from %fx, %fy and %fz."""
    body = f"""{AS_FLOATS}
  {computation}
  %is.nan = fcmp uno float %r, 0.0
  %canonical = select i1 %is.nan, float 7.0, float %r
  store float %canonical, GLOBAL %own"""
    return wrap_body(body, lane_count=LANE_COUNT)


def test_a_driver_cannot_rewrite_strict_arithmetic(check_shaders):
    numbers = (0.0, -0.0, 1.0, 1e8, -3.3, 1.0000001, math.inf, math.nan)
    inputs = [(x, y, -1.0000002) for x in numbers for y in numbers]
    computations = [
        "%s = fadd float %fx, %fy\n%r = fsub float %s, %fx",
        "%p = fmul float %fx, %fy\n%r = fadd float %p, %fz",
        "%s = fadd float %fx, 1.0e8\n%r = fadd float %s, -1.0e8",
        "%r = fsub float %fx, %fx",
        "%r = fmul float %fx, 0.0",
        "%r = fadd float %fx, 0.0",
        "%r = fdiv float 1.0, 0.0",
        "%r = fmul float 1.5, 3.0",
        "%a = fpext float %fx to double\n%b = fpext float %fy to double\n"
        "%large = fmul double %a, 1.0e12\n%s = fadd double %large, %b\n"
        "%d = fsub double %s, %large\n"
        "%zero = fmul double %b, 0.0\n%e = fadd double %d, %zero\n%r = fptrunc double %e to float",
    ]
    shaders = {text: create_shader(text) for text in computations}
    check_shaders(shaders, create_buffer([map_bits(lane) for lane in inputs]))


def map_bits(numbers):
    return tuple(map(get_bits, numbers))


def test_a_fused_multiply_add_rounds_once(check_shaders):
    """The addend cancels most of the product, so the result is what a separate multiply loses."""
    double = """%a = fpext float %fx to double
  %b = fpext float %fy to double
  %c = fpext float %fz to double
  %bits.a = bitcast double %a to i64
  %long.bits = or i64 %bits.a, 305419897
  %long = bitcast i64 %long.bits to double
  %product = fmul double %long, %long
  %negated = fneg double %product
  %error = call double @llvm.fma.f64(double %long, double %long, double %negated)
  %sum = call double @llvm.fma.f64(double %long, double %b, double %c)
  %own.4 = getelementptr i32, GLOBAL %own, i32 4
  store double %error, GLOBAL %own.z
  store double %sum, GLOBAL %own.4
  %r = fadd float %fx, 0.0"""
    single = "%r = call float @llvm.fma.f32(float %fx, float %fy, float %fz)"
    shaders = {"float": create_shader(single), "double": create_shader(double)}
    for seed in range(scaled(1, 20)):
        rng, inputs = random.Random(seed), []
        for _ in range(LANE_COUNT):
            x, y = (rng.uniform(-2, 2) * 2.0 ** rng.randint(-40, 40) for _ in "xy")
            inputs.append(map_bits((x, y, -x * y * rng.choice((1, 1, -1, 2**-20, 2**20, 0)))))
        check_shaders(shaders, create_buffer(inputs))
