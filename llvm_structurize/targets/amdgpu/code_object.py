"""Links an AMDGPU module with ROCm's device libraries, and its object to a loadable code object."""

from __future__ import annotations

import os
import shutil
import subprocess
from glob import glob
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ...binding.codegen import Machine
from ...binding.module_passes import link_modules
from ...ir import Module, StructurizeError
from ..undefined import DEFINE_SYMBOL, UndefinedSymbolError, find_undefined_symbols

_DEFAULT_ROCM_PATH = "/opt/rocm"
_SYSTEM_BITCODE_DIRECTORIES = (
    "/usr/lib/*/amdgcn/bitcode",
    "/usr/lib/llvm-*/lib/clang/*/amdgcn/bitcode",
    "/usr/lib*/clang/*/amdgcn/bitcode",
)
_LIBRARY_NAMES = ("ocml", "ockl")
"""In link order. The symbols of each start with its name between underscores."""
_LIBRARY_PREFIXES = tuple(f"__{name}_" for name in _LIBRARY_NAMES)
_CODE_OBJECT_VERSION = 600
_LINKER_TIMEOUT = 120


def link_device_libraries(text: str, machine: Machine, exported_name: str | None = None) -> str:
    """Return the valid module `text` with the device library functions that it calls.

    Return `text` itself if it names none, or if the libraries are not installed. `exported_name`
    is as for `link_modules`.
    """
    directory = _find_bitcode_directory()
    if directory is None or not any(prefix in text for prefix in _LIBRARY_PREFIXES):
        return text
    controls = _format_controls(machine)
    text = link_modules(text, [controls], exported_name)
    # Reading a library takes longer than compiling a small kernel, so an unused one is skipped.
    for name, prefix in zip(_LIBRARY_NAMES, _LIBRARY_PREFIXES, strict=True):
        if any(each.startswith(prefix) for each in find_undefined_symbols(Module(text))):
            library = (directory / f"{name}.bc").read_bytes()
            text = link_modules(text, [library, controls], exported_name)
    return text


def check_symbols(text: str) -> None:
    """Raise `UndefinedSymbolError` unless `text`, as LLVM prints it, defines all that it uses.

    An external workgroup variable is valid: the launch gives it its size.
    """
    names = find_undefined_symbols(Module(text), external_address_space=3)
    library_names = [name for name in names if name.startswith(_LIBRARY_PREFIXES)]
    if library_names and _find_bitcode_directory() is None:
        raise UndefinedSymbolError(
            library_names,
            "install ROCm's device libraries (the package rocm-device-libs), or set ROCM_PATH to "
            "the directory that has amdgcn/bitcode",
        )
    if names:
        raise UndefinedSymbolError(names, DEFINE_SYMBOL)


def link_code_object(relocatable: bytes) -> bytes:
    """Return the code object, an ELF shared object, for the object file `relocatable`."""
    with TemporaryDirectory() as directory:
        source, output = Path(directory, "kernel.o"), Path(directory, "kernel.hsaco")
        source.write_bytes(relocatable)
        command = [*find_linker(), "-shared", "--no-undefined", source.name, "-o", output.name]
        try:
            process = subprocess.run(
                command, cwd=directory, capture_output=True, timeout=_LINKER_TIMEOUT
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise StructurizeError(f"cannot run ld.lld: {error}") from None
        if process.returncode:
            diagnostics = process.stderr.decode(errors="replace").strip()
            raise StructurizeError(
                f"ld.lld exited with status {process.returncode}:\n{diagnostics}"
            )
        return output.read_bytes()


def _get_rocm_path() -> str:
    return os.environ.get("ROCM_PATH") or _DEFAULT_ROCM_PATH


def _find_bitcode_directory() -> Path | None:
    """If ROCM_PATH is set, search only there."""
    directories = [os.path.join(_get_rocm_path(), "amdgcn", "bitcode")]
    if not os.environ.get("ROCM_PATH"):
        directories += [path for each in _SYSTEM_BITCODE_DIRECTORIES for path in sorted(glob(each))]
    for directory in map(Path, directories):
        if all((directory / f"{name}.bc").is_file() for name in _LIBRARY_NAMES):
            return directory
    return None


def find_linker() -> list[str]:
    """Return the command that runs `ld.lld`."""
    rocm_directory = os.path.join(_get_rocm_path(), "llvm", "bin")
    if path := shutil.which("ld.lld") or shutil.which("ld.lld", path=rocm_directory):
        return [os.path.abspath(path)]
    if (package := find_spec("ziglang")) and package.origin:
        return [os.path.join(os.path.dirname(package.origin), "zig"), "ld.lld"]
    raise StructurizeError(
        "a code object needs ld.lld, which is neither on PATH nor in ROCM_PATH: install lld, or "
        "pip install 'llvm-structurize[amdgpu]'"
    )


def _format_controls(machine: Machine) -> str:
    """Return the module of constants that configure the device libraries for IEEE semantics."""
    digits = machine.cpu.removeprefix("gfx")
    if not (digits[:-2].isdigit() and all(each in "0123456789abcdef" for each in digits[-2:])):
        raise StructurizeError(
            f"the device libraries need a specific processor such as 'gfx90a', not '{machine.cpu}'"
        )
    major, minor, stepping = int(digits[:-2]), int(digits[-2], 16), int(digits[-1], 16)
    has_64_lanes = major < 10 or "+wavefrontsize64" in machine.features.split(",")
    controls = {
        "finite_only_opt": "i8 0",
        "unsafe_math_opt": "i8 0",
        "daz_opt": "i8 0",
        "correctly_rounded_sqrt32": "i8 1",
        "wavefrontsize64": f"i8 {int(has_64_lanes)}",
        "ISA_version": f"i32 {1000 * major + 100 * minor + stepping}",
        "ABI_version": f"i32 {_CODE_OBJECT_VERSION}",
    }
    return "".join(
        f"@__oclc_{name} = linkonce_odr hidden addrspace(4) constant {value}\n"
        for name, value in controls.items()
    )
