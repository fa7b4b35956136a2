"""The device drivers bind each kind of buffer, and have the optional features that tests use."""

import pytest

from harness.drivers import consumers, spirv
from harness.drivers.consumers import READ_ONLY_STORAGE, STORAGE, UNIFORM, Binding, Failure, Job

_SUM_OF_BINDINGS = """OpCapability Shader
CAPABILITIES
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %first %read_only %uniform %second
OpExecutionMode %main LocalSize 1 1 1
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpDecorate %read_only NonWritable
DECORATIONS
%void = OpTypeVoid
%signature = OpTypeFunction %void
%word = OpTypeInt 32 0
%zero = OpConstant %word 0
%block = OpTypeStruct %word
%storage_block = OpTypePointer StorageBuffer %block
%storage_word = OpTypePointer StorageBuffer %word
%uniform_block = OpTypePointer Uniform %block
%uniform_word = OpTypePointer Uniform %word
%first = OpVariable %storage_block StorageBuffer
%read_only = OpVariable %storage_block StorageBuffer
%uniform = OpVariable %uniform_block Uniform
%second = OpVariable %storage_block StorageBuffer
%main = OpFunction %void None %signature
%entry = OpLabel
%p0 = OpAccessChain %storage_word %first %zero
%p1 = OpAccessChain %storage_word %read_only %zero
%p2 = OpAccessChain %uniform_word %uniform %zero
%p3 = OpAccessChain %storage_word %second %zero
%left = OpLoad %word %p1
%right = OpLoad %word %p2
%sum = OpIAdd %word %left %right
OpStore %p0 %sum
OpStore %p3 %right
OpReturn
OpFunctionEnd
"""


def create_job(capabilities=(), last_kind=STORAGE):
    decorations = "\n".join(
        f"OpDecorate %{name} DescriptorSet 0\nOpDecorate %{name} Binding {number}"
        for number, name in enumerate(("first", "read_only", "uniform", "second"))
    )
    text = _SUM_OF_BINDINGS.replace("DECORATIONS", decorations)
    text = text.replace("CAPABILITIES", "\n".join(f"OpCapability {name}" for name in capabilities))
    bindings = (
        Binding(1, READ_ONLY_STORAGE, [30]),
        Binding(2, UNIFORM, [4, 0, 0, 0]),
        Binding(3, last_kind, [0, -1]),
    )
    return Job(spirv.assemble(text), [0], 1, bindings)


def test_each_device_runs_the_jobs_that_it_supports():
    optional = {"Int64", "Int64Atomics", "Float64", "Float16", "GroupNonUniform"}
    jobs = {"core": create_job(), "optional": create_job(sorted(optional))}
    assert consumers.get_optional_capabilities(jobs["optional"].code) == optional
    keys = [(key, device) for key in jobs for device in ("lavapipe", "naga")]
    assert consumers.run_on_devices(jobs) == {
        key: [34, 4, -1] for key in [*keys, ("core", "opengl")]
    }


@pytest.mark.parametrize("device", [consumers.naga, consumers.opengl], ids=lambda each: each.name)
def test_wgpu_rejects_a_writable_buffer_that_is_bound_as_read_only(device):
    (result,) = device.run_all([create_job(last_kind=READ_ONLY_STORAGE)])
    assert isinstance(result, Failure) and not result.is_fatal


def test_only_a_fatal_failure_is_retried_and_only_once():
    crash, rejection = Failure("crashed", is_fatal=True), Failure("rejected")
    responses = [[[1], crash, rejection, crash], [[2]], [crash]]
    submitted = []

    class ScriptedDevice(consumers.Device):
        def submit_jobs(self, jobs, timeout, environment=consumers.ENVIRONMENT):
            submitted.append((jobs, timeout > consumers.TIMEOUT, environment.get("GALLIVM_PERF")))
            return responses.pop(0)

    assert ScriptedDevice("scripted").run_all([*"abcd"]) == [[1], [2], rejection, crash]
    assert submitted == [([*"abcd"], False, None), (["b"], True, "nopt"), (["d"], True, "nopt")]
