"""The real consumers of a SPIR-V compute shader.

| `lavapipe` | Mesa's Vulkan device on the CPU runs the module unchanged.                    |
| `naga`     | wgpu translates the module, and lavapipe runs the translation.               |
| `opengl`   | wgpu translates it to GLSL, as it would to MSL or HLSL, and Mesa runs that.  |
| `tint`     | Dawn reads the module and checks it by WGSL's rules, uniformity among them.  |

An invalid module can crash or hang any of them, so they run in a child process,
`consumer_worker.py`. One child serves many shaders, and is restarted if it crashes.
"""

import functools
import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from typing import NamedTuple

from harness.drivers import spirv
from harness.drivers.tools import ROOT, report_missing
from harness.generators.shaders import SUBGROUP_SIZE, WORDS_PER_LANE

TIMEOUT = 15  # Seconds for each shader.
ENVIRONMENT = {
    # The vector width fixes the subgroup size, which would otherwise follow the CPU.
    "LP_NATIVE_VECTOR_WIDTH": str(32 * SUBGROUP_SIZE),
    "LP_NUM_THREADS": "1",
    "MESA_SHADER_CACHE_DISABLE": "true",
}
RETRY_ENVIRONMENT = ENVIRONMENT | {"GALLIVM_PERF": "nopt"}
RETRY_TIMEOUT_FACTOR = 16  # Even so, one generated shader takes 20 s of CPU time to compile.
# The time of Mesa 22's GLSL compiler is exponential in the depth of a loop nest.
MAX_OPENGL_LOOP_DEPTH = 12
STORAGE, READ_ONLY_STORAGE, UNIFORM = "storage", "read-only-storage", "uniform"
_CORE_CAPABILITIES = frozenset(
    {"Matrix", "Shader", "Sampled1D", "Image1D", "SampledBuffer", "ImageBuffer", "ImageQuery"}
    | {"DerivativeControl", "InputAttachment", "StorageImageExtendedFormats"}
)


class Binding(NamedTuple):
    """A buffer in descriptor set 0."""

    number: int
    kind: str  # `STORAGE`, `READ_ONLY_STORAGE` or `UNIFORM`.
    words: list


class Job(NamedTuple):
    """A module with the entry point `main`, and the buffers to run it on."""

    code: "bytes | str"  # SPIR-V, or for wgpu and Tint also WGSL.
    words: list  # The storage buffer at binding 0.
    groups: "int | None" = None  # By default, enough for `WORDS_PER_LANE` words per lane.
    extra_bindings: tuple = ()

    def build_request(self):
        groups = self.groups or len(self.words) // (WORDS_PER_LANE * SUBGROUP_SIZE)
        code = {"wgsl": self.code} if isinstance(self.code, str) else {"spirv": self.code.hex()}
        bindings = [Binding(0, STORAGE, self.words), *self.extra_bindings]
        return {**code, "bindings": [each._asdict() for each in bindings], "groups": groups}


@dataclass(frozen=True)
class Failure:
    """The result of a shader that was rejected or did not finish. It is unequal to any list."""

    reason: str
    is_fatal: bool = False  # The child process crashed or timed out.


@dataclass(frozen=True)
class Consumer:
    name: str

    def require(self):
        """Skip the running test, or fail it in CI, unless this consumer starts."""
        if reason := _get_startup_error(self.name):
            report_missing(f"{self.name} ({reason})")

    def submit_jobs(self, jobs, timeout, environment=ENVIRONMENT):
        self.require()
        requests, results = [Job(*job).build_request() for job in jobs], []
        while len(results) < len(requests):
            worker = _run_worker(self.name, requests[len(results) :], timeout, environment)
            responses = map(json.loads, worker.stdout.split("\n")[:-1])
            results += (Failure(each) if isinstance(each, str) else each for each in responses)
            if len(results) < len(requests):
                results.append(Failure(_describe_exit(worker, timeout), is_fatal=True))
        return results


class Device(Consumer):
    def run_all(self, jobs, timeout=TIMEOUT):
        """Return for each `Job` a `Failure`, or the signed words of its `STORAGE` buffers.

        The buffers are concatenated, with binding 0 first.

        Mesa's x86 code generator crashes or stalls on about 1 in 500 valid modules. So a job that
        crashes or exceeds `timeout` runs once more, with more time and without that generator's
        optimizations. A module that hangs, or that crashes a translator, fails again. A wrong
        result or a validation error is never retried.
        """
        results = self.submit_jobs(jobs, timeout)
        for index, result in enumerate(results):
            if isinstance(result, Failure) and result.is_fatal:
                (results[index],) = self.submit_jobs(
                    [jobs[index]], RETRY_TIMEOUT_FACTOR * timeout, RETRY_ENVIRONMENT
                )
        return results

    def run(self, code, words, groups=None, timeout=TIMEOUT):
        (result,) = self.run_all([Job(code, words, groups)], timeout)
        assert not isinstance(result, Failure), result.reason
        return result


class Validator(Consumer):
    def find_errors(self, modules, timeout=TIMEOUT):
        """Return a `Failure` or None for each of `modules`."""
        return self.submit_jobs([Job(code, []) for code in modules], timeout)


lavapipe, naga, opengl = Device("lavapipe"), Device("naga"), Device("opengl")
tint = Validator("tint")
DEVICES = lavapipe, naga, opengl


def get_optional_capabilities(spv):
    """Return the names of the capabilities of `spv` that not every Vulkan 1.0 device has."""
    return set(re.findall(r"(?m)^OpCapability (\w+)", spirv.disassemble(spv))) - _CORE_CAPABILITIES


def select_devices(spv):
    """Return the devices that must run `spv`. `opengl` has no optional feature."""
    is_too_deep = spirv.get_loop_depth(spv) > MAX_OPENGL_LOOP_DEPTH
    return (lavapipe, naga) if is_too_deep or get_optional_capabilities(spv) else DEVICES


def run_on_devices(jobs):
    """Run each `Job` in the dictionary `jobs` on the devices that `select_devices` gives for it.

    Return the results of `Device.run_all` by (key of `jobs`, device name).
    """
    devices = {key: select_devices(job.code) for key, job in jobs.items()}
    results = {}
    for device in DEVICES:
        keys = [key for key in jobs if device in devices[key]]
        buffers = device.run_all([jobs[key] for key in keys])
        results |= {(key, device.name): each for key, each in zip(keys, buffers, strict=True)}
    return results


@functools.cache
def _get_startup_error(name):
    worker = _run_worker(name, [], TIMEOUT)
    return worker.returncode and _describe_exit(worker, TIMEOUT)


def _describe_exit(worker, timeout):
    if worker.returncode == -signal.SIGALRM:
        return f"timed out after {timeout} s"
    return f"exited with status {worker.returncode}: {worker.stderr.strip()[-400:]}"


def _run_worker(name, requests, timeout, environment=ENVIRONMENT):
    return subprocess.run(
        [sys.executable, "-m", "harness.drivers.consumer_worker", name, str(timeout)],
        cwd=ROOT,
        input=json.dumps(requests),
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
