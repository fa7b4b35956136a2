"""Times a lit suite of small tests, and the CHECK updater, beside `opt` and LLVM's FileCheck."""

import shlex
import shutil
import subprocess
import sys

from bench import baseline
from bench.inputs import SHAPES, get_scratch_path
from bench.process import measure_command, measure_fastest
from bench.table import print_table
from harness.generators import shapes

TEST_COUNT = 200
_BLOCK_COUNTS = range(5, 16)
_LIT = [sys.executable, "-c", "from lit.main import main; main()", "-q"]
_UPDATER = [sys.executable, "-c", "from llvm_structurize.lit.update import main; exit(main())"]
_OUR_COMMAND = "llvm-structurize -S -passes=structurizecfg"
_OUR_CONFIG = """\
from llvm_structurize.lit import configure
config.name = "ours"
configure(config)
"""
_LLVM_CONFIG = """\
import lit.formats
config.name = "llvm"
config.suffixes = {".ll"}
config.test_format = lit.formats.ShTest()
config.substitutions.append(("FileCheck", "FileCheck-22"))
"""
_MANUAL_CHECKS = "; CHECK-LABEL: define\n; CHECK-NOT: switch\n; CHECK: br\n; CHECK: ret\n"


def write_suite(name, config, command, checks, seed):
    """Write a suite whose tests pipe `command` to FileCheck, and return its directory."""
    directory = get_scratch_path(name)
    directory.mkdir()
    (directory / "lit.cfg.py").write_text(config)
    for index in range(TEST_COUNT):
        shape, block_count = SHAPES[index % len(SHAPES)], _BLOCK_COUNTS[index % len(_BLOCK_COUNTS)]
        function = shapes.generate(shape, block_count, seed + index)
        header = f"; RUN: {command} %s | FileCheck %s\n{checks}"
        (directory / f"test-{index}.ll").write_text(header + function)
    return directory


def list_tests(suite):
    return sorted(suite.glob("*.ll"))


def measure_suites(name, checks, seed):
    """Yield a row for each way to run a suite with `checks`. If those are empty, generate them."""
    ours = write_suite(f"{name}-ours", _OUR_CONFIG, _OUR_COMMAND, checks, seed)
    llvm = write_suite(f"{name}-llvm", _LLVM_CONFIG, shlex.join(baseline.COMMAND), checks, seed)
    if not checks:
        tests = [*list_tests(ours), *list_tests(llvm)]
        subprocess.run([*_UPDATER, *tests], check=True, stdout=subprocess.DEVNULL)
    for job_count in (1, 2):
        commands = [[*_LIT, f"-j{job_count}", suite] for suite in (ours, llvm)]
        if not checks and job_count == 1:
            commands.append([*_UPDATER, *list_tests(ours)])
        our_time, llvm_time, *updater_times = measure_fastest(commands, rounds=3)
        yield _build_row(f"{name} checks, `-j{job_count}`", our_time, llvm_time)
        for updater_time in updater_times:
            yield _build_row("the CHECK updater, beside LLVM's test run", updater_time, llvm_time)
        if checks and job_count == 1:
            slow_time = measure_command([*commands[0], "-Dreuse_processes=0"])
            yield _build_row("the same with `-Dreuse_processes=0`", slow_time, llvm_time)
    shutil.rmtree(ours)
    shutil.rmtree(llvm)


def _build_row(name, our_time, llvm_time):
    if our_time.status or llvm_time.status:
        sys.exit(f"a test failed: {name}")
    return [name, our_time.seconds, llvm_time.seconds, llvm_time.seconds / our_time.seconds]


def print_report(seed):
    rows = (
        row
        for name, checks in (("four", _MANUAL_CHECKS), ("generated", ""))
        for row in measure_suites(name, checks, seed)
    )
    print_table(f"{TEST_COUNT} lit tests", ["work", "ours, s", "LLVM, s", "speed-up"], rows)
