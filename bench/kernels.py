"""Real OpenCL kernels from Debian's packages, as IR for an AMD GPU.

None of their files is in the repository. The packages and their compiled output are stored in
`.ci/cache/corpus`, or in the directory that the variable STRUCTURIZE_CORPUS names.
"""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness.drivers import libraries
from harness.drivers.tools import ROOT

CACHE = Path(os.environ.get("STRUCTURIZE_CORPUS") or ROOT / ".ci" / "cache" / "corpus")

_CLANG_COMMAND = ("clang-22", "-x", "cl", "-cl-std=CL1.2")
_HASHCAT_FLAGS = (
    "-DKERNEL_STATIC -DINCLUDE_PATH=. -DXM2S(x)=#x -DM2S(x)=XM2S(x) -DLOCAL_MEM_TYPE=1 "
    "-DVENDOR_ID=1 -DCUDA_ARCH=0 -DVECT_SIZE=1 -DDEVICE_TYPE=4 -DDGST_R0=0 -DDGST_R1=3 "
    "-DDGST_R2=2 -DDGST_R3=1 -DDGST_ELEM=4 -DKERN_TYPE=0 -DATTACK_EXEC=11 -DATTACK_KERN=0 "
    "-DATTACK_MODE=0 -DFIXED_LOCAL_SIZE=8"
)
_DEVICE_LIBRARIES = (
    "opencl ocml ockl oclc_abi_version_500 oclc_correctly_rounded_sqrt_off oclc_daz_opt_off "
    "oclc_finite_only_off oclc_unsafe_math_off"
)
CPUS = {
    "gfx90a": "oclc_isa_version_90a oclc_wavefrontsize64_on",
    # Debian's libraries predate this processor, and gfx1030 is the closest that they support.
    "gfx1100": "oclc_isa_version_1030 oclc_wavefrontsize64_off",
}
"""The device libraries that depend on the processor."""


class Source(NamedTuple):
    """Some kernel files of one package."""

    name: str
    package: str
    directory: str
    patterns: str
    flags: str = ""
    excluded: str = ""


def _create_hashcat_source(modes):
    patterns = " ".join(f"{mode}-pure.cl" for mode in modes.split())
    return Source("hashcat", "hashcat-data", "usr/share/hashcat/OpenCL", patterns, _HASHCAT_FLAGS)


SETS = {
    "tuning": (
        Source("darktable", "darktable", "usr/share/darktable/kernels", "*.cl", "-DAMD=1"),
        _create_hashcat_source("m00000_a0 m00500 m01500_a3 m03200 m11600 m17200_a3"),
        Source(
            "ufo",
            "ufo-filters-data",
            "usr/share/ufo",
            "*.cl",
            "-DEDGE=4 -DBOXSIZE=3 -DMEDIAN_BOX_SIZE=3 -Wno-parentheses",
            excluded="ocl-1liner-skel",  # A template for printf.
        ),
    ),
    # Use these only to evaluate a finished change, never to choose between changes.
    "held-out": (
        _create_hashcat_source("m00100_a1 m00400 m01600 m03000_a3 m07500_a3 m12500 m20500_a0"),
        Source(
            "silx",
            "python3-silx",
            "usr/lib/python3/dist-packages/silx/resources/opencl",
            # The others need definitions that their Python code supplies.
            "addition.cl array_utils.cl backproj*.cl bitonic.cl convolution.cl linalg.cl proj.cl "
            "codec/byte_offset.cl image/cast.cl image/histogram.cl image/map.cl image/max_min.cl",
        ),
    ),
}


class Kernel(NamedTuple):
    """One file, which may define several functions."""

    source: Source
    path: Path

    @property
    def name(self):
        return f"{self.source.name}/{self.path.stem}"

    def compile_to_ir(self, cpu, flags=()):
        """Return clang's IR for `cpu` at -O3 and `flags`, with the device libraries linked in."""
        command = [*_CLANG_COMMAND, "-target", "amdgcn-amd-amdhsa", "-w"]
        command += [f"-mcpu={cpu}", "-mcode-object-version=5", "-nogpulib", "-O3", "-I."]
        command += ["-mllvm", "-amdgpu-internalize-symbols", *self.source.flags.split()]
        for name in f"{_DEVICE_LIBRARIES} {CPUS[cpu]}".split():
            library = libraries.find_library("ocml").with_stem(name)
            command += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(library)]
        return self._run_clang([*command, *flags], cpu)

    def compile_to_portable_ir(self, flags=()):
        """Return clang's IR for spir64 at -O3 and `flags`, which calls OpenCL's built-ins."""
        command = [*_CLANG_COMMAND, "-target", "spir64", "-w", "-O3", "-I."]
        return self._run_clang([*command, *self.source.flags.split(), *flags], "spir64")

    def _run_clang(self, command, target_name):
        command = [*command, "-S", "-emit-llvm", self.path.name, "-o", "-"]
        return get_cached_text(
            f"{self.name}.{target_name}.ll",
            [*command, self.path.read_text(errors="replace")],
            lambda: subprocess.check_output(command, cwd=self.path.parent, text=True),
        )


def find_kernels(set_name):
    kernel_files = []
    for source in SETS[set_name]:
        directory = _unpack_package(source.package) / source.directory
        paths = (path for each in source.patterns.split() for path in sorted(directory.glob(each)))
        kernel_files += [Kernel(source, p) for p in paths if p.stem not in source.excluded.split()]
    return kernel_files


def get_cached_text(name, inputs, compute):
    """Return the text from `compute()`, cached under `name` and a hash of `inputs`."""
    digest = hashlib.sha256("\0".join(inputs).encode()).hexdigest()[:12]
    path = CACHE / f"{name}.{digest}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        text = compute()
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(text)
        os.replace(file.name, path)
    return path.read_text()


def _unpack_package(package):
    directory = CACHE / "packages" / package
    if not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
            subprocess.run(["apt-get", "download", "-qq", package], cwd=scratch, check=True)
            subprocess.run(["dpkg", "-x", *Path(scratch).glob("*.deb"), f"{scratch}/x"], check=True)
            os.rename(f"{scratch}/x", directory)
    return directory
