"""Target triples, normalized as LLVM 22's tools normalize `-mtriple`.

LLVM's libraries read a triple's components by index, so they read `amdhsa` in `amdgcn-amdhsa` as
an unknown vendor and select another ABI. Normalization moves each recognized component to its
index:

    amdgcn-amdhsa               ->  amdgcn-unknown-amdhsa
    spirv1.6-vulkan1.3-compute  ->  spirv1.6-unknown-vulkan1.3-compute
"""

from __future__ import annotations

from typing import Final, NamedTuple

from .lexer import compile_pattern

_UNKNOWN: Final = "unknown"

_ARCHITECTURES: Final = (
    r"i[3-9]86|amd64|x86_64h?|powerpc(spe|le|64|64le)?|ppc(32|64)?(le)?|ppu|xscale(eb)?"
    r"|aarch64(_be|_32|_lfi)?|arm64(_32|e|ec)?|(arm|thumb)(eb)?(v\d[\w.]*)?|arc|avr|m68k|msp430"
    r"|mips(allegrex|isa32r6|isa64r6|n32|64)?(r6)?(el|eb)?|r600|amdgcn|riscv(32|64)(be)?|hexagon"
    r"|s390x|systemz|sparc(el|v9|64)?|tce(le)?|xcore|(nvptx|amdil|hsail|spir)(64)?"
    r"|spirv(1\.[56]|(32|64)(v1\.[0-6])?)?|kalimba.*|lanai|(renderscript|wasm|loongarch)(32|64)"
    r"|shave|ve|csky|dxil(v1\.\d)?|xtensa|bpf(el|eb|_le|_be)?"
)
_VENDORS: Final = "apple|pc|scei|sie|fsl|ibm|img|mti|nvidia|csr|amd|mesa|suse|oe|intel|meta"
_SYSTEMS: Final = (
    "(darwin|dragonfly|k?freebsd|fuchsia|ios|linux|lv2|macos|managarm|netbsd|openbsd|solaris|uefi"
    "|win32|windows|zos|haiku|rtems|aix|cuda|nvcl|amdhsa|ps[45]|elfiamcu|tvos|watchos|bridgeos"
    "|driverkit|xros|visionos|mesa3d|amdpal|hermit|hurd|wasi|emscripten|shadermodel|liteos|serenity"
    "|vulkan|cheriotrtos|cygwin|msys|mingw).*"
)
_ENVIRONMENTS: Final = (
    "(eabi|gnu|code16|android|musl|msvc|itanium|cygnus|coreclr|simulator|macabi|pixel|vertex"
    "|geometry|hull|domain|compute|library|raygeneration|intersection|anyhit|closesthit|miss"
    "|callable|mesh|amplification|rootsignature|opencl|ohos|pauthtest|llvm|mlibc|mtia).*"
    "|.*(coff|elf|goff|macho|wasm|spirv)"
)
"""An object format may replace the environment."""

_COMPONENT_PATTERNS: Final = (_ARCHITECTURES, _VENDORS, _SYSTEMS, _ENVIRONMENTS)


class Triple(NamedTuple):
    """A normalized triple, as `parse_triple` returns it. An absent component is ""."""

    arch: str = ""
    vendor: str = ""
    os: str = ""
    environment: str = ""

    @property
    def name(self) -> str:
        """The triple as LLVM prints it, or "" if it names no target."""
        return "-".join([part for part in self if part])

    @property
    def is_amdgcn(self) -> bool:
        return self.arch == "amdgcn"

    @property
    def is_spirv(self) -> bool:
        return self.arch.startswith("spirv")

    @property
    def is_dxil(self) -> bool:
        return self.arch.startswith("dxil")

    @property
    def is_vulkan(self) -> bool:
        return self.os.startswith("vulkan")


def parse_triple(name: str) -> Triple:
    """Return the normalized triple for `name`.

    `llvmlite.ir` writes "unknown-unknown-unknown" for a module with no triple, so a `name` whose
    components are all unknown gives the empty triple.
    """
    components = [component or _UNKNOWN for component in _order_components(name.split("-"))]
    if all(component == _UNKNOWN for component in components):
        return Triple()
    arch, vendor, system = [*components, "", ""][:3]
    return _resolve_aliases(Triple(arch, vendor, system, "-".join(components[3:])))


def _order_components(components: list[str]) -> list[str]:
    """Move each recognized component to its index, and return `components`. "" marks a gap."""
    fixed = {index for index, part in enumerate(components[:4]) if _is_valid_at(index, part)}
    for target in range(4):
        movable = [index for index in range(len(components)) if index not in fixed]
        candidates = [index for index in movable if _is_valid_at(target, components[index])]
        if target in fixed or not candidates:
            continue
        source = candidates[0]
        if source > target:
            component, components[source] = components[source], ""
            _insert_component(components, target, component, fixed)
        for index in range(source, target):
            if index not in fixed:
                _insert_component(components, index, "", fixed)
        fixed.add(target)
    if fixed == {0, 3} and components[1:3] == ["none", ""]:  # As in arm-none-eabi.
        components[1:3] = ["", "none"]
    return components


def _is_valid_at(index: int, component: str) -> bool:
    return compile_pattern(_COMPONENT_PATTERNS[index]).fullmatch(component) is not None


def _insert_component(components: list[str], start: int, component: str, fixed: set[int]) -> None:
    """Insert `component` at `start`, and shift those not in `fixed` right, up to an empty one."""
    for index in range(start, len(components)):
        if index not in fixed:
            components[index], component = component, components[index]
            if not component:
                return
    components.append(component)


def _resolve_aliases(triple: Triple) -> Triple:
    """Return `triple` with LLVM's preferred name for each component that has several."""
    arch, vendor, system, environment = triple
    if environment.startswith("androideabi"):
        environment = "android" + environment.removeprefix("androideabi")
    if vendor == "suse" and environment == "gnueabi":
        environment = "gnueabihf"
    if system.startswith(("win32", "windows")):
        is_known = _is_valid_at(3, environment) and environment != "coff"
        system, environment = "windows", environment if is_known else "msvc"
    elif system.startswith(("mingw", "cygwin", "msys")):
        system, environment = "windows", "gnu" if system.startswith("mingw") else "cygnus"
    if arch == "dxil":
        environment = environment.partition("-")[0]
    if arch == "dxil" and system.startswith("shadermodel"):
        # Shader model 6.N implies DXIL 1.N, and 6.x is the latest.
        version = compile_pattern(r"shadermodel6\.([\dx])").fullmatch(system)
        arch = "dxilv1." + (version[1].replace("x", "9") if version else "0")
    return Triple(arch, vendor, system, environment)
