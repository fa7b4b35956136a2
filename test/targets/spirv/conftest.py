import re

import numpy as np
import pytest

from harness.drivers import spirv
from harness.drivers.consumers import DEVICES, Job, lavapipe, naga, select_devices
from harness.generators import shaders
from harness.generators.ir_shader import wrap_body
from harness.oracles import cpu_shader
from llvm_structurize.targets import compile_spirv

SLOT_SIZE = 16
"""The bytes that a lane has for each operand and each result of `run_operations`."""


@pytest.fixture
def run_bodies():
    """A function that compiles bodies of `i32 @f(i32 %a, i32 %b)` and compares with the JIT.

    naga supports only 32-bit integers, so it also verifies that no other width remains.
    """

    def run(bodies, declarations=""):
        texts = {
            name: shaders.wrap_function(
                f"{declarations}\ndefine i32 @f(i32 %a, i32 %b) {{\n{body}\n}}\n"
            )
            for name, body in bodies.items()
        }
        modules = [compile_spirv(text) for text in texts.values()]
        for spv in modules:
            spirv.validate(spv)
        expected = {name: shaders.compute_expected_buffer(text) for name, text in texts.items()}
        for device in (lavapipe, naga):
            buffers = device.run_all([(spv, shaders.build_input_buffer()) for spv in modules])
            for name, buffer in zip(texts, buffers, strict=True):
                assert buffer == expected[name], f"{name} on {device.name}"

    return run


@pytest.fixture
def check_shaders():
    """A function that compiles shaders, and compares each device's buffer with the CPU's."""

    def check(shaders_by_name, words, devices=DEVICES):
        jobs = {name: Job(compile_spirv(ir), words, 1) for name, ir in shaders_by_name.items()}
        for job in jobs.values():
            spirv.validate(job.code)
        for device in devices:
            names = [name for name in jobs if device in select_devices(jobs[name].code)]
            buffers = device.run_all([jobs[name] for name in names])
            for name, buffer in zip(names, buffers, strict=True):
                expected = cpu_shader.run_shader(shaders_by_name[name], words)
                assert buffer == expected, f"{name} on {device.name}"

    return check


def format_operation(index, type_, steps):
    """Return `steps` with unique names, and a store of their last result to slot `index`."""
    *definitions, last = steps.split(";")
    lines = [*definitions, f"%r = {last}", f"%slot = getelementptr SLOT, GLOBAL %row, i32 {index}"]
    if type_ == "half":
        lines += ["%bits = bitcast half %r to i16", "%padded = zext i16 %bits to i32"]
        lines.append("store i32 %padded, GLOBAL %slot")
    elif re.fullmatch(r"i\d+", type_) and int(type_[1:]) % 32:
        padded_type = f"i{int(type_[1:]) // 32 * 32 + 32}"
        lines.append(f"%padded = zext {type_} %r to {padded_type}")
        lines.append(f"store {padded_type} %padded, GLOBAL %slot")
    else:
        lines.append(f"store {type_} %r, GLOBAL %slot")
    text = "\n".join(lines)
    local_names = "|".join(re.findall(r"(%\w+) = ", text))
    return re.sub(rf"(?:{local_names})\b", rf"\g<0>.{index}", text)


def build_operations_shader(operands, operations):
    """Return the IR and the buffer for the arguments of `run_operations`."""
    lane_count = len(next(iter(operands.values())))
    slots = np.zeros((lane_count, len(operations) + len(operands), SLOT_SIZE), np.uint8)
    lines = [f"%row = getelementptr [{slots.shape[1]} x SLOT], GLOBAL %words, i32 %lane"]
    for index, (operand, values) in enumerate(operands.items(), len(operations)):
        data = np.ascontiguousarray(values).reshape(lane_count, -1).view(np.uint8)
        slots[:, index, : data.shape[1]] = data
        type_, name = operand.rsplit(" ", 1)
        lines.append(f"{name}.slot = getelementptr SLOT, GLOBAL %row, i32 {index}")
        lines.append(f"{name} = load {type_}, GLOBAL {name}.slot")
    lines += [format_operation(index, *each) for index, each in enumerate(operations)]
    body = "\n".join(lines).replace("SLOT", f"[{SLOT_SIZE} x i8]")
    return wrap_body(body, lane_count=lane_count), slots.view(np.int32).ravel().tolist()


@pytest.fixture
def run_operations():
    """A function that runs `operations` in one shader, on the CPU and on lavapipe.

    `operands` maps a typed name, such as "i8 %a", to an array with its value in each lane. An
    operation is a result type and instructions, separated by `;`, of which the last has no name.
    The CPU runs `references` instead, if given. The function returns the CPU's results and the
    device's, as arrays of bytes that are indexed by operation and then by lane.
    """

    def run(operands, operations, references=None):
        ir, words = build_operations_shader(operands, operations)
        spv = compile_spirv(ir)
        spirv.validate(spv)
        (actual,) = lavapipe.run_all([Job(spv, words, 1)])
        assert isinstance(actual, list), actual
        reference_ir = build_operations_shader(operands, references)[0] if references else ir
        shape = -1, len(operations) + len(operands), SLOT_SIZE
        return [
            np.array(buffer, np.int32)
            .view(np.uint8)
            .reshape(shape)
            .swapaxes(0, 1)[: -len(operands)]
            for buffer in (cpu_shader.run_shader(reference_ir, words), actual)
        ]

    return run


@pytest.fixture
def check_operations(run_operations):
    """A function like `run_operations`, which asserts that the results have equal bits."""

    def check(operands, operations, references=None):
        results = run_operations(operands, operations, references)
        failures = [
            f"{steps}: lanes {np.flatnonzero((expected != actual).any(1))[:5]}"
            for (_, steps), expected, actual in zip(operations, *results, strict=True)
            if not np.array_equal(expected, actual)
        ]
        assert not failures, "\n".join(failures)

    return check
