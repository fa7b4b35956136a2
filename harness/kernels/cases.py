"""A kernel's IR with its inputs and the CPU's results. It can be pickled, and run anywhere."""

from typing import NamedTuple

from harness.kernels.inputs import assert_equal_results, copy_arguments
from llvm_structurize.runtime import launch_kernel
from llvm_structurize.targets import build_kernel


class Case(NamedTuple):
    label: str
    ir: str
    name: str
    thread_count: tuple
    workgroup_size: tuple
    arguments: list
    expected: list

    def build(self, target="vulkan"):
        return build_kernel(self.ir, self.name, target=target, workgroup_size=self.workgroup_size)

    def check(self, kernel, launch=launch_kernel):
        """Run `kernel` through `launch`, and assert that its results are the CPU's."""
        arguments = copy_arguments(self.arguments)
        launch(kernel, self.thread_count, *arguments)
        assert_equal_results(arguments, self.expected)


def create_case(sample, level):
    """Return the case of `sample`, compiled at `level`. It needs the sample's front end."""
    from harness.kernels.cpu import run_on_cpu
    from harness.kernels.front_ends import compile_to_ir

    arguments, expected = sample.create_arguments(), sample.create_arguments()
    run_on_cpu(sample, expected)
    assert any(a.tobytes() != b.tobytes() for a, b in zip(arguments, expected, strict=True))
    return Case(
        f"{sample.language}{level}-{sample.name}",
        compile_to_ir(sample.language, level),
        sample.name,
        sample.thread_count,
        sample.workgroup_size,
        arguments,
        expected,
    )
