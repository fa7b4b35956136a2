"""Compiles the Vulkan tests in LLVM 22's llvm/test/CodeGen/SPIRV, and validates each module.

    python -m harness.drivers.llvm_suite [SUBSTRING...]

prints each test that we reject although `llc-22` makes a valid module of it, and each for which we
make an invalid module. A shader must be valid for Vulkan 1.3. Vulkan has no linking, so a library,
which has no entry point, may instead be valid for universal SPIR-V 1.6.
"""

import argparse
import re
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

from harness.drivers import spirv
from harness.drivers.tools import get_llvm_source
from llvm_structurize import StructurizeError, StructurizeWarning
from llvm_structurize.targets import compile_spirv

MIN_COMPILED_FRACTION = 0.97
VULKAN, UNIVERSAL = "vulkan1.3", "spv1.6"


class Invocation(NamedTuple):
    """A test file, with the triple and extensions of one of its RUN lines."""

    path: Path
    triple: str
    options: tuple

    def __str__(self):
        name = self.path.as_posix().rpartition("/CodeGen/SPIRV/")[2]
        return " ".join([name, f"-mtriple={self.triple}", *self.options])


class Outcome(NamedTuple):
    invocation: Invocation
    is_valid_with_llc: bool
    compile_error: "str | None" = None
    validation_error: "str | None" = None

    @property
    def is_regression(self):
        """Whether `llc-22` makes a valid module, and we do not."""
        return self.is_valid_with_llc and bool(self.compile_error or self.validation_error)

    def __str__(self):
        status = "invalid" if self.validation_error else "rejected"
        reason = " ".join((self.validation_error or self.compile_error or "").split())[:400]
        baseline = "" if self.is_valid_with_llc else " (as with llc)"
        return f"{self.invocation}: {status}{baseline}: {reason}"


def find_invocations():
    """Return each distinct `Invocation` with a Vulkan triple, in the order of the paths."""
    invocations = []
    for path in sorted(get_llvm_source("llvm/test/CodeGen/SPIRV").rglob("*.ll")):
        text = path.read_text(errors="replace")
        module_triple = re.search(r'(?m)^target triple = "(.*)"', text)
        for command in re.findall(r"RUN.*?\bllc ([^|\n]*)", text):
            triple = re.search(r"-mtriple[= ](\S+)", command) or module_triple
            if triple and "vulkan" in triple[1]:
                options = tuple(re.findall(r"-spirv-ext=\S+", command))
                invocations.append(Invocation(path, triple[1], options))
    return list(dict.fromkeys(invocations))


def _has_entry_point(text):
    groups = re.findall(r'(?m)^attributes (#\d+) = .*"hlsl\.shader"', text)
    attribute = "|".join([r'"hlsl\.shader"', *(rf"{group}\b" for group in groups)])
    return bool(re.search(rf"(?m)^define [^{{;]*({attribute})", text))


def check_invocation(invocation):
    """Return the `Outcome` of compiling `invocation` with `llc-22` and with `compile_spirv`."""
    text = invocation.path.read_text()
    environments = (VULKAN,) if _has_entry_point(text) else (VULKAN, UNIVERSAL)
    try:
        baseline = spirv.compile_with_llc(
            text, [f"-mtriple={invocation.triple}", *invocation.options]
        )
        environment = next((each for each in environments if spirv.is_valid(baseline, each)), None)
    except spirv.ToolError:
        environment = None
    outcome = Outcome(invocation, is_valid_with_llc=environment is not None)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", StructurizeWarning)
            spv = compile_spirv(text, triple=invocation.triple, options=invocation.options)
        spirv.validate(spv, environment or environments[-1])
    except StructurizeError as error:
        return outcome._replace(compile_error=str(error))
    except spirv.ToolError as error:
        return outcome._replace(validation_error=str(error))
    return outcome


def get_compiled_fraction(outcomes):
    """Return the fraction of the tests with a valid module from `llc-22` that we also compile."""
    regression_count = sum(outcome.is_regression for outcome in outcomes)
    return 1 - regression_count / max(sum(outcome.is_valid_with_llc for outcome in outcomes), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("substrings", nargs="*", help="check only the tests whose name has one")
    substrings = parser.parse_args().substrings or [""]
    outcomes = []
    for invocation in find_invocations():
        if any(substring in str(invocation) for substring in substrings):
            outcomes.append(outcome := check_invocation(invocation))
            if outcome.is_regression or outcome.validation_error:
                print(outcome, flush=True)
    fraction = get_compiled_fraction(outcomes)
    baseline_count = sum(outcome.is_valid_with_llc for outcome in outcomes)
    invalid_count = sum(bool(outcome.validation_error) for outcome in outcomes)
    print(
        f"{len(outcomes)} tests, {baseline_count} valid with llc-22, of which we compile"
        f" {fraction:.1%}; {invalid_count} of our modules are invalid"
    )
    return invalid_count > 0 or fraction < MIN_COMPILED_FRACTION


if __name__ == "__main__":
    sys.exit(main())
