"""Compiles generated shaders, and compares each device's buffer with the CPU's for the same IR.

    python -m harness.drivers.differential KIND FIRST_SEED COUNT [--dump DIRECTORY]

prints a line for each seed that fails, and a summary.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harness.drivers import consumers, spirv
from harness.generators.differential import floats, hlsl, integers, memory
from harness.generators.differential.shader import LANE_COUNT
from harness.oracles import cpu_shader
from harness.oracles.float_accuracy import FORMATS
from llvm_structurize import StructurizeError
from llvm_structurize.targets import compile_spirv

GENERATORS = {
    "hlsl": hlsl.generate_shader,
    "integers": integers.generate_shader,
    "floats": floats.generate_shader,
    "memory": memory.generate_shader,
}
CORRECT, REJECTED, INVALID, WRONG = "correct", "rejected", "invalid", "wrong"
BATCH_SIZE = 25


class Outcome(NamedTuple):
    seed: int
    status: str  # `INVALID` if spirv-val or a device does not accept the module.
    details: tuple = ()
    device_names: tuple = ()  # The devices that were given the module.

    def __str__(self):
        first = " ".join(self.details[0].split())[:600] if self.details else ""
        more = f" (and {len(self.details) - 1} more)" if len(self.details) > 1 else ""
        return f"seed {self.seed}: {self.status}: {first}{more}"


def find_mismatches(shader, expected, actual):
    """Return a description of each operation of `shader` whose result in `actual` is wrong."""
    if actual == expected:
        return []
    mismatches, unchecked = [], set(range(len(expected)))
    for probe in shader.probes:
        unchecked.difference_update(*map(probe.result.get_indices, range(LANE_COUNT)))
        lanes = (_compare_lane(probe, lane, expected, actual) for lane in range(LANE_COUNT))
        if wrong_lanes := [description for description in lanes if description]:
            mismatches.append(f"{probe.description}: {wrong_lanes[0]} ({len(wrong_lanes)} lanes)")
    for index in sorted(unchecked):
        if actual[index] != expected[index]:
            values = f"expected {expected[index] % 2**32:#x}, actual {actual[index] % 2**32:#x}"
            return [*mismatches, f"word {index}, outside any result: {values}"]
    return mismatches


def _compare_lane(probe, lane, expected_words, actual_words):
    """Return a description of the wrong result of `probe` in `lane`, or None if it is correct."""
    expected, actual = (
        probe.result.read_elements(words, lane) for words in (expected_words, actual_words)
    )
    operands = [operand.lanes[lane] for operand in probe.operands]
    for index, pair in enumerate(zip(expected, actual, strict=True)):
        elements = [each[index % len(each)] for each in operands]
        if pair[0] == pair[1] or (probe.is_acceptable and probe.is_acceptable(elements, *pair)):
            continue
        inputs = ", ".join(_format_value(each.type, each.lanes[lane]) for each in probe.operands)
        results = [_format_value(probe.result.type, [bits]) for bits in pair]
        element = f", element {index}" if len(expected) > 1 else ""
        return f"lane {lane}{element}: on ({inputs}) expected {results[0]}, actual {results[1]}"
    return None


def _format_value(type_, elements):
    format_element = (
        (lambda bits: repr(FORMATS[type_.scalar].decode(bits))) if type_.is_float else hex
    )
    text = " ".join(map(format_element, elements))
    return text if len(elements) == 1 else f"<{text}>"


def check_seeds(kind, seeds, dump_directory=None):
    """Return an `Outcome` for each of `seeds` of the generator `kind`.

    The source, module and mismatches of each failing seed are written to `dump_directory`.
    """
    shaders = {seed: GENERATORS[kind](seed) for seed in seeds}
    outcomes, modules, jobs = {}, {}, {}
    for seed, shader in shaders.items():
        try:
            modules[seed] = compile_spirv(shader.ir)
            spirv.validate(modules[seed])
            jobs[seed] = consumers.Job(modules[seed], shader.words, shader.group_count)
        except StructurizeError as error:
            outcomes[seed] = Outcome(seed, REJECTED, (str(error),))
        except spirv.ToolError as error:
            outcomes[seed] = Outcome(seed, INVALID, (str(error),))
    results = consumers.run_on_devices(jobs)
    for seed in jobs:
        buffers = {name: buffer for (key, name), buffer in results.items() if key == seed}
        outcomes[seed] = _compare_buffers(seed, shaders[seed], buffers)
    for seed, outcome in outcomes.items():
        if dump_directory and outcome.status != CORRECT:
            _dump_failure(
                dump_directory / f"{kind}-{seed}", shaders[seed], modules.get(seed), outcome
            )
    return [outcomes[seed] for seed in shaders]


def _compare_buffers(seed, shader, buffers):
    """Return the `Outcome` for `buffers`, each device's result by its name."""
    expected = cpu_shader.run_shader(shader.ir, shader.words, shader.group_count)
    failures, device_names = [], {}
    for name, buffer in buffers.items():
        if isinstance(buffer, consumers.Failure):
            failures.append(f"{name}: {buffer.reason}")
            continue
        for mismatch in find_mismatches(shader, expected, buffer):
            device_names.setdefault(mismatch, []).append(name)
    mismatches = [f"{', '.join(names)}: {mismatch}" for mismatch, names in device_names.items()]
    status = WRONG if mismatches else INVALID if failures else CORRECT
    return Outcome(seed, status, (*mismatches, *failures), tuple(buffers))


def _dump_failure(stem, shader, spv, outcome):
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".ll").write_text(shader.ir)
    stem.with_suffix(".txt").write_text("\n".join(outcome.details) + "\n")
    if shader.hlsl:
        stem.with_suffix(".hlsl").write_text(shader.hlsl)
    if spv:
        stem.with_suffix(".spv").write_bytes(spv)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kind", choices=GENERATORS)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument(
        "--dump",
        type=Path,
        metavar="DIRECTORY",
        help="write the source, module and every mismatch of each failing seed there",
    )
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    counts, opengl_count = Counter(), 0
    for start in range(0, len(seeds), BATCH_SIZE):
        for outcome in check_seeds(arguments.kind, seeds[start:][:BATCH_SIZE], arguments.dump):
            counts[outcome.status] += 1
            opengl_count += consumers.opengl.name in outcome.device_names
            if outcome.status != CORRECT:
                print(outcome, flush=True)
    summary = ", ".join(f"{counts[each]} {each}" for each in (CORRECT, WRONG, INVALID, REJECTED))
    print(f"{arguments.kind}: {summary}; {opengl_count} also ran on OpenGL")
    return counts[CORRECT] != len(seeds)


if __name__ == "__main__":
    sys.exit(main())
