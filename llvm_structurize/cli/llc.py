"""The `llvm-structurize-llc` command: `llc`, with this structurizer replacing LLVM's."""

from __future__ import annotations

import argparse
import gc
import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from .. import targets
from ..api import convert_to_text
from ..binding.codegen import check_options
from ..ir import StructurizeError
from ..ir.triple import parse_triple
from ..pipeline.parser import parse_pipeline
from ..pipeline.process_reuse import require_own_process
from ..targets.amdgpu import remove_skip_uniform_flags
from ..targets.codegen import INTERMEDIATE_FILENAME, select_triple
from . import files
from .batch import (
    add_batch_options,
    check_batch_options,
    create_directory,
    get_stem,
    process_batch,
)
from .common import CommandLineParser, report_error, run_as_command
from .launch import prepare_process

PROGRAM = "llvm-structurize-llc"
_SUFFIXES = {"asm": ".s", "obj": ".o", "hsaco": ".hsaco", "null": ""}
_COLLECTION_THRESHOLD = 20_000
"""The number of new objects that triggers a garbage collection. Python's default costs three times
as much."""


def _parse_non_negative_integer(argument: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", argument):
        raise argparse.ArgumentTypeError(f"expected a non-negative integer, not '{argument}'")
    return int(argument)


def _parse_dimensions(argument: str) -> list[int]:
    if argument.count(",") > 2:
        raise argparse.ArgumentTypeError(f"expected up to 3 dimensions, not '{argument}'")
    return [_parse_non_negative_integer(each) for each in argument.split(",")]


_OPTIONS: dict[str, dict[str, Any]] = {
    "o": {"metavar": "FILE", "help": "default: in the input's directory, or stdout for stdin"},
    "mtriple": {"metavar": "TRIPLE", "help": "default: the module's, or amdgcn-amd-amdhsa"},
    "march": {"choices": ["amdgcn"], "help": "the architecture, if the triple names another"},
    "mcpu": {"metavar": "NAME", "help": "such as gfx90a; default: the functions' target-cpu"},
    "mattr": {"action": "append", "default": [], "metavar": "+A,-B", "help": "features"},
    "O": {"type": int, "choices": range(4), "default": 2, "help": "as in -O3; default: 2"},
    "filetype": {
        "choices": ["asm", "obj", "hsaco", "null"],
        "default": "asm",
        "help": "hsaco is a linked AMDGPU code object; default: asm",
    },
    "kernel": {
        "metavar": "NAME",
        "help": "make a kernel of this function: for -mcpu, or else for Vulkan",
    },
    "workgroup-size": {
        "type": _parse_dimensions,
        "metavar": "X[,Y[,Z]]",
        "help": "of the kernel; default: 64",
    },
    "library": {"action": "append", "metavar": "FILE", "help": "link it into the kernel"},
    "kernel-info": {
        "metavar": "PATH",
        "help": "write the kernel's interface as JSON; with -output-dir, into this directory",
    },
    "passes": {"metavar": "LIST", "help": "the pipeline; the form's verifier always follows"},
    "merge-loops": {"action": "store_true", "help": "merge divergent inner loops into parents"},
    "validate": {"action": "store_true", "help": "prove each structurized function, or fail"},
    "tune": {"action": "store_true", "help": "try several pipelines on each function"},
    "tune-with": {
        "action": "append",
        "metavar": "LIST",
        "help": "try this pipeline; may be repeated",
    },
    "time-limit": {
        "type": _parse_non_negative_integer,
        "metavar": "S",
        "help": "timeout of each LLVM run; 0 is none",
    },
    "memory-limit": {
        "type": _parse_non_negative_integer,
        "metavar": "MIB",
        "help": "memory of each LLVM run; 0 is none",
    },
    # llc defines these two, and LLVM's libraries do not. They have no effect: GPU code is always
    # position-independent, and the assembly is always verbose.
    "relocation-model": {"help": argparse.SUPPRESS},
    "asm-verbose": {"action": "store_true", "help": argparse.SUPPRESS},
}


def parse_arguments(argv: Sequence[str] | None) -> Namespace:
    """Parse `argv`. The result's `llvm_options` lists the options that are forwarded to LLVM."""
    parser = CommandLineParser(
        PROGRAM,
        usage="%(prog)s [options] [FILE ...]",
        description="Compile LLVM IR for an AMD GPU or for Vulkan, as llc does.",
        epilog="Unknown options are forwarded to LLVM, as -NAME or -NAME=VALUE.",
    )
    for option_name, settings in _OPTIONS.items():
        parser.add_option(option_name, **settings)
    add_batch_options(parser)
    llvm_options: list[str] = []
    options = parser.parse_options(argv, llvm_options.append)
    options.llvm_options = ["-" + option[1:].removeprefix("-") for option in llvm_options]
    check_batch_options(parser, options, has_output_path=options.o is not None)
    _check_kernel_options(parser, options)
    return options


def _check_kernel_options(parser: CommandLineParser, options: Namespace) -> None:
    if options.kernel is None:
        if options.workgroup_size or options.library or options.kernel_info:
            parser.error("-workgroup-size, -library and -kernel-info need -kernel")
        return
    unsupported = [options.mattr, options.passes, options.tune, options.tune_with, options.O != 2]
    if any(unsupported) or options.llvm_options:
        raise StructurizeError("-kernel does not take -O, -mattr, -passes, -tune or LLVM's options")
    is_amdgpu = options.march or parse_triple(options.mtriple or "").is_amdgcn
    if not options.mcpu and (is_amdgpu or options.filetype == "hsaco"):
        raise StructurizeError("an AMDGPU kernel needs -mcpu")
    info_path = options.kernel_info or ""
    if options.output_dir is not None and (info_path == "-" or info_path.endswith(".json")):
        parser.error(f"with -output-dir, -kernel-info takes a directory, not '{info_path}'")


def run_command(argv: Sequence[str] | None) -> int:
    """Run the command with `argv`, and return its exit status."""
    gc.set_threshold(_COLLECTION_THRESHOLD)
    gc.enable()
    return run_as_command(PROGRAM, lambda: _dispatch_command(parse_arguments(argv)))


def _dispatch_command(options: Namespace) -> int:
    # An error in an option or a library is reported once, and has no input's name.
    for pipeline in [options.passes or "", *(options.tune_with or [])]:
        parse_pipeline(pipeline)
    if llvm_options := remove_skip_uniform_flags(options.llvm_options):
        require_own_process()  # Such an option may count in LLVM, or name a relative path.
        check_options(llvm_options)
    libraries = [_read_library(path) for path in options.library or []]
    compile_file = partial(_compile_file, options, libraries)
    if options.output_dir is None:
        return compile_file(options.inputs[0], options.o or _get_default_output_path(options))
    if options.kernel_info:
        create_directory(options.kernel_info)
    return process_batch(options, _SUFFIXES[options.filetype], compile_file)


def _read_library(path: str) -> bytes:
    try:
        return files.read_input(path)
    except StructurizeError as error:
        error.filename = path
        raise


def _compile_file(
    options: Namespace, libraries: list[bytes], input_path: str, output_path: str
) -> int:
    """Compile `input_path` to `output_path`, print any error with the file name, and return the
    exit status."""
    input_name = "<stdin>" if input_path == "-" else input_path
    prefix = "" if options.output_dir is None else f"{input_name}: "

    def print_message(message: str) -> None:
        print(prefix + message, end="", file=sys.stderr)

    try:
        text = convert_to_text(files.read_input(input_path), input_name, allow_invalid_tokens=True)
        if options.kernel is None:
            output = _compile_module(text, options, print_message)
        else:
            kernel = _compile_kernel(text, options, libraries, print_message)
            _write_kernel_info(kernel, options, input_path)
            output = kernel.binary
        if options.filetype != "null":
            files.write_output(output_path, output)
    except StructurizeError as error:
        if error.filename == INTERMEDIATE_FILENAME:
            error.filename = prefix + INTERMEDIATE_FILENAME
        return report_error(PROGRAM, error, input_name)
    except MemoryError:
        return report_error(PROGRAM, StructurizeError("out of memory"), input_name)
    return 0


def _compile_module(text: str, options: Namespace, on_message: Callable[[str], object]) -> bytes:
    triple = select_triple(text, options.mtriple)
    if options.march:
        triple = triple._replace(arch=options.march)
    settings: dict[str, Any] = _get_common_settings(options, on_message) | {
        "triple": triple.name,
        "filetype": "asm" if options.filetype == "null" else options.filetype,
        "passes": options.passes,
        "options": options.llvm_options,
    }
    if not triple.is_spirv:
        return targets.compile_amdgpu(
            text,
            options.mcpu,
            features=",".join(options.mattr),
            level=options.O,
            tune=options.tune_with or options.tune,
            **settings,
        )
    if options.filetype == "hsaco":
        raise StructurizeError("-filetype=hsaco is not supported for SPIR-V")
    if options.mcpu or options.mattr or options.tune or options.tune_with:
        raise StructurizeError("-mcpu, -mattr and -tune are not supported for SPIR-V")
    # -O is ignored: above 0, LLVM changes the control flow after the merges are declared.
    return targets.compile_spirv(text, **settings)


def _compile_kernel(
    text: str, options: Namespace, libraries: list[bytes], on_message: Callable[[str], object]
) -> targets.Kernel:
    return targets.build_kernel(
        text,
        options.kernel,
        target=options.mcpu or "vulkan",
        workgroup_size=options.workgroup_size,
        libraries=libraries,
        filetype="asm" if options.filetype == "asm" else "obj",
        **_get_common_settings(options, on_message),
    )


def _get_common_settings(options: Namespace, on_message: Callable[[str], object]) -> dict[str, Any]:
    """Return the keyword arguments for `options` that all functions of `targets` take."""
    return {
        "merge_loops": options.merge_loops,
        "validate": options.validate,
        "time_limit": options.time_limit,
        "memory_limit": options.memory_limit and options.memory_limit << 20,
        "on_message": on_message,
    }


def _write_kernel_info(kernel: targets.Kernel, options: Namespace, input_path: str) -> None:
    """Write the interface of `kernel`, from `input_path`, if `options` has `-kernel-info`."""
    if path := options.kernel_info:
        import json  # Most runs do not need it, and it takes 3 ms.

        if options.output_dir is not None:
            path = os.path.join(path, f"{get_stem(input_path)}.json")
        interface = {name: value for name, value in asdict(kernel).items() if name != "binary"}
        files.write_output(path, f"{json.dumps(interface, indent=2, default=sorted)}\n".encode())


def _get_default_output_path(options: Namespace) -> str:
    if options.inputs[0] == "-":
        return "-"
    return re.sub(r"\.(ll|bc)$", "", options.inputs[0]) + _SUFFIXES[options.filetype]


if __name__ == "__main__":
    prepare_process(None, 0)
    sys.exit(run_command(None))
