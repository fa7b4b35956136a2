"""The time of `compile_spirv` and `build_kernel`, as a call and as a command, beside LLVM's tools.

    python -m bench.builds [--only TARGET...] [--rounds N]

Both sides get the same file, and the baseline must compile it too:

    compile_spirv           llc-22 -O0
    build_kernel, Vulkan    opt-22 -O2, then llc-22 -O0 for spirv64. That is OpenCL's SPIR-V, which
                            needs no inlining and no legalization: LLVM cannot make a Vulkan kernel.
    build_kernel, gfx90a    opt-22 -O2, then llc-22, then ld.lld

A kernel's file is clang's unoptimized IR of one OpenCL kernel and its callees. The command and the
package are those installed for this Python.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from bench.inputs import get_scratch_path
from bench.kernels import find_kernels
from bench.process import get_installed_command, measure_command, measure_fastest_sequences
from bench.spirv_lowering import build_shader
from bench.table import print_table
from harness.drivers import spirv
from harness.generators import shaders
from llvm_structurize.targets.amdgpu.code_object import find_linker

KERNELS = {
    "normalize_image": "silx/map",
    "forward_kernel_cpu": "silx/proj",
    "m00100_mxx": "hashcat/m00100_a1-pure",
}
"""The file of the held-out set that defines each kernel."""

_UNOPTIMIZED = ("-Xclang", "-disable-llvm-passes")
_CALL_SCRIPT = """
import json, sys, time
path, function, keywords = sys.argv[1:]
text, times, started = open(path).read(), [], time.perf_counter()
from llvm_structurize import targets
for _ in range(2):
    getattr(targets, function)(text, **json.loads(keywords))
    times.append(time.perf_counter() - started)
    started = time.perf_counter()
print(*times)
"""


class Build(NamedTuple):
    """One input, and how each side compiles it."""

    path: Path
    baseline: list
    """The commands of LLVM's tools."""
    flags: list
    """Those of `llvm-structurize-llc`."""
    function: str
    keywords: dict


def create_shader_build(name, text):
    (path := get_scratch_path(f"{name}.ll")).write_text(text)
    llc_command = ["llc-22", "-O0", "-filetype=obj", path, "-o", get_scratch_path("out.o")]
    return Build(path, [llc_command], ["-filetype=obj"], "compile_spirv", {})


def create_kernel_build(name, text, target):
    """Return the build for `target` of the function `name` of the module `text`."""
    path = get_scratch_path(f"{name}.{target}.ll")
    extraction = ["-passes=internalize,globaldce", f"-internalize-public-api-list={name}"]
    command = ["opt-22", "-S", *extraction, "-o", path]
    subprocess.run(command, input=text, text=True, check=True, capture_output=True)
    bitcode, relocatable = get_scratch_path("out.bc"), get_scratch_path("out.o")
    llc_command = ["llc-22", "-filetype=obj", bitcode, "-o", relocatable]
    baseline = [["opt-22", "-O2", path, "-o", bitcode]]
    if target == "vulkan":
        baseline.append([*llc_command, "-O0", "-mtriple=spirv64"])
        flags = ["-filetype=obj"]
    else:
        baseline.append([*llc_command, f"-mcpu={target}"])
        baseline.append([*find_linker(), "-shared", relocatable, "-o", get_scratch_path("out")])
        flags = ["-filetype=hsaco", f"-mcpu={target}"]
    keywords = {"name": name, "target": target}
    return Build(path, baseline, [f"-kernel={name}", *flags], "build_kernel", keywords)


def _list_shader_builds(seed):
    small = [
        create_shader_build(path.stem, spirv.compile_hlsl(path, 3))
        for path in sorted(spirv.HLSL.glob("*.hlsl"))
    ]
    compiled = [each for each in small if measure_command(each.baseline[0]).status == 0]
    yield f"mean of the {len(compiled)} of {len(small)} HLSL shaders that llc compiles", compiled
    yield "300 blocks", [create_shader_build("ladder", shaders.generate("ladder", 300, seed))]
    yield "3,000 accesses", [create_shader_build("accesses", build_shader("buffer", 3000))]


def _list_kernel_builds(target):
    files = {each.name: each for each in find_kernels("held-out")}
    for name, file_name in KERNELS.items():
        if target == "vulkan":
            text = files[file_name].compile_to_portable_ir(_UNOPTIMIZED)
        else:
            text = files[file_name].compile_to_ir(target, _UNOPTIMIZED)
        yield name, [create_kernel_build(name, text, target)]


def _measure_calls(build):
    """Return the seconds of the first call in a process, with its imports, and of the second."""
    arguments = [build.path, build.function, json.dumps(build.keywords)]
    output = subprocess.check_output(
        [sys.executable, "-c", _CALL_SCRIPT, *arguments], cwd=build.path.parent
    )
    return list(map(float, output.split()))


def measure_build(build, rounds):
    """Return the least seconds in `rounds` runs of the baseline, the command, a first call and a
    later call."""
    command = [get_installed_command("llvm-structurize-llc"), *build.flags, build.path]
    command += ["-o", get_scratch_path("out")]
    runs = measure_fastest_sequences([build.baseline, [command]], rounds)
    calls = [_measure_calls(build) for _ in range(rounds)]
    return [*(run.seconds for run in runs), *map(min, zip(*calls, strict=True))]


def _measure_group(label, builds, rounds):
    columns = zip(*(measure_build(build, rounds) for build in builds), strict=True)
    baseline, *ours = (sum(column) / len(builds) for column in columns)
    kilobytes = sum(build.path.stat().st_size for build in builds) // len(builds) // 1000
    return [label, kilobytes, baseline, *ours, *(seconds / baseline for seconds in ours)]


_TITLES = {
    "spirv": "compile_spirv",
    "vulkan": "build_kernel for Vulkan",
    "gfx90a": "build_kernel for gfx90a",
}


def print_report(targets=tuple(_TITLES), rounds=2, seed=7000):
    interfaces = ["command", "first call", "later call"]
    columns = ["input", "KB", "LLVM, s", *(f"{each}, s" for each in interfaces)]
    columns += [f"{each} / LLVM" for each in interfaces]
    for target in targets:
        groups = _list_shader_builds(seed) if target == "spirv" else _list_kernel_builds(target)
        print_table(_TITLES[target], columns, (_measure_group(*each, rounds) for each in groups))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", nargs="+", choices=_TITLES, default=list(_TITLES))
    parser.add_argument("--rounds", type=int, default=2, help="report the fastest of this many")
    options = parser.parse_args()
    print_report(options.only, options.rounds)
