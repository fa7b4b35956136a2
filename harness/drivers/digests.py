"""Prints a digest of each pass's output on many inputs, so that two builds can be compared."""

import subprocess
import sys
from hashlib import sha256

from harness.drivers import libraries
from harness.drivers.tools import ROOT, require_tool, scaled
from harness.generators import shapes
from llvm_structurize import StructurizeError, structurize
from llvm_structurize.pipeline.registry import PASSES, PassKind


def iterate_inputs():
    for path in sorted(ROOT.glob("test/**/*.ll")):
        yield path.relative_to(ROOT), path.read_text()
    for name in scaled(("ockl", "ocml"), libraries.NAMES):
        command = [require_tool("llvm-dis-22"), libraries.require_library(name), "-o", "-"]
        yield name, subprocess.check_output(command, text=True)
    for seed in range(scaled(100, 10_000)):
        yield seed, shapes.generate_sample(seed, corner_cases=True)


def iterate_pipelines():
    """Yield each transform with its defaults, and with each boolean option inverted."""
    for name, entry in PASSES.items():
        if entry.kind is PassKind.TRANSFORM:
            yield name
            for option, default in entry.options.items():
                if isinstance(default, bool):
                    yield f"{name}<{'no-' * default}{option}>"


def main():
    for name, text in iterate_inputs():
        for passes in iterate_pipelines():
            try:
                output = structurize(text, passes, verify=False)
            except StructurizeError as error:
                output = str(error)
            sys.stdout.write(f"{name} {passes} {sha256(output.encode()).hexdigest()}\n")


if __name__ == "__main__":
    main()
