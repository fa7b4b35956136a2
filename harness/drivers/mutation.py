"""Tests a seeded sample of mutmut's mutants of the package, and lists the survivors.

    python -m harness.drivers.mutation [--count N] [--seed N] [--only N ...] [TEST ...]

`mutmut run` would run every test that enters a survivor's function, which here is most of the
suite. Instead a mutant gets the tests that cover its line, the fastest of each file first, in
rounds of increasing length. It works in a copy of the project, under build/mutation.
"""

import argparse
import ast
import difflib
import importlib.util
import json
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import coverage
import hypothesis  # noqa: F401 (imported once here, and not again for each mutant)
import libcst
import llvmlite.binding  # noqa: F401
import pytest
from mutmut.mutation.file_mutation import create_mutations, deep_replace

ROOT = Path(__file__).resolve().parents[2]
WORK_DIRECTORY = ROOT / "build" / "mutation"
_PACKAGE_NAMES = ("structure", "transforms", "forms", "targets")
MUTATED_PACKAGES = [f"llvm_structurize/{name}" for name in _PACKAGE_NAMES]
TESTS = [
    *(f"test/{name}" for name in (*_PACKAGE_NAMES, "behavior", "verify")),
    *("test/lit/test_suite.py", "test/ir/test_unsupported.py"),
    *(f"--ignore=test/behavior/test_{name}.py" for name in ("c_programs", "lua", "real_code")),
]
SECONDS_PER_TEST = 1
"""The CPU time after which the remaining cases of a parametrized test are skipped."""
MEMORY_LIMIT = 4 << 30


class Mutant(NamedTuple):
    path: str
    module: object
    mutation: object

    @property
    def line(self):
        return self.mutation.source_span.start_line

    @property
    def source(self):
        mutation = self.mutation
        return deep_replace(self.module, mutation.original_node, mutation.mutated_node).code

    @property
    def diff(self):
        old, new = self.module.code.splitlines(True), self.source.splitlines(True)
        return "".join(difflib.unified_diff(old, new, f"a/{self.path}", f"b/{self.path}"))

    @property
    def runs_at_import(self):
        return not isinstance(self.mutation.contained_by_top_level_function, libcst.FunctionDef)

    def get_statement_lines(self):
        """Return the enclosing statement's lines, excluding any body but a function's."""
        enclosing = [
            node
            for node in ast.walk(ast.parse(self.module.code))
            if isinstance(node, ast.stmt) and node.lineno <= self.line <= node.end_lineno
        ]
        node = enclosing[-1]
        has_body = hasattr(node, "body") and not isinstance(node, ast.FunctionDef)
        return range(node.lineno, node.body[0].lineno if has_body else node.end_lineno + 1)


def generate_mutants():
    """Yield the mutants inside the functions and classes of `MUTATED_PACKAGES`."""
    for path in sorted(
        str(path) for package in MUTATED_PACKAGES for path in Path(package).rglob("*.py")
    ):
        module, mutations, *_ = create_mutations(path, Path(path).read_text())
        yield from (Mutant(path, module, m) for m in mutations if m.contained_by_top_level_function)


def get_cpu_time():
    return sum(os.times()[:4])


class ProfilingPlugin:
    """A pytest plugin that records each test's CPU time and line coverage."""

    def __init__(self):
        self.tracer = coverage.Coverage(
            data_file="lines.db", source=MUTATED_PACKAGES, config_file=False
        )
        self.seconds, self.total_seconds, self.start_time = {}, Counter(), 0

    def pytest_sessionstart(self):
        self.tracer.start()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        if self.total_seconds[item.nodeid.partition("[")[0]] > SECONDS_PER_TEST:
            pytest.skip("the test has exceeded SECONDS_PER_TEST")
        self.tracer.switch_context(item.nodeid)
        self.start_time = get_cpu_time()

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            self.seconds[report.nodeid] = get_cpu_time() - self.start_time + 0.001
            self.total_seconds[report.nodeid.partition("[")[0]] += self.seconds[report.nodeid]

    def pytest_sessionfinish(self):
        self.tracer.stop()
        self.tracer.save()
        Path("seconds.json").write_text(json.dumps(self.seconds))


class SelectionPlugin:
    """A pytest plugin that runs only `tests`, in order, and records the name of the running one."""

    def __init__(self, tests):
        self.tests = tests

    def pytest_collection_modifyitems(self, items):
        by_name = {item.nodeid: item for item in items}
        items[:] = [by_name[test] for test in self.tests]

    def pytest_runtest_logstart(self, nodeid):
        Path("running.txt").write_text(nodeid)


def run_pytest(arguments, plugin, cpu_limit):
    """Run pytest in a process that imports the copy.

    Return its exit code, negative past `cpu_limit`.
    """

    def run_child():
        os.setsid()
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_limit, resource.RLIM_INFINITY))
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, resource.RLIM_INFINITY))
        os.environ["PYTHONPATH"] = sys.path[0] = str(WORK_DIRECTORY)
        for name in [name for name in sys.modules if name.startswith("harness")]:
            del sys.modules[name]
        with open("pytest.log", "w") as log:
            for stream in (1, 2):
                os.dup2(log.fileno(), stream)
        sys.exit(pytest.main(["-q", "--tb=line", *arguments], [plugin]))

    process = multiprocessing.get_context("fork").Process(target=run_child)
    process.start()
    try:
        process.join(20 * cpu_limit)
        return -1 if process.exitcode is None else process.exitcode
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def split_into_rounds(tests, seconds, limits):
    """Yield `tests` in rounds that end at the cumulative times `limits`.

    Each file gets equal time.
    """
    file_seconds, ranked = Counter(), []
    for test in sorted(tests, key=lambda test: (seconds[test], test)):
        file_seconds[test.partition("::")[0]] += seconds[test]
        ranked.append((file_seconds[test.partition("::")[0]], test))
    queue, total = [test for _, test in sorted(ranked, reverse=True)], 0
    for limit in limits:
        selected = []
        while queue and total < limit:
            selected.append(queue.pop())
            total += seconds[selected[-1]]
        if selected:
            yield selected


def write_module(path, source):
    """Write `source` to `path`, and delete its bytecode.

    Python detects a change only by size and whole seconds.
    """
    Path(path).write_text(source)
    Path(importlib.util.cache_from_source(path)).unlink(missing_ok=True)


def find_killing_test(mutant, tests, seconds, limits):
    """Return the one of `tests` that fails or hangs with `mutant`, or None."""
    write_module(mutant.path, mutant.source)
    try:
        for selected in split_into_rounds(tests, seconds, limits):
            Path("running.txt").write_text("collection")
            files = sorted({test.partition("::")[0] for test in selected})
            cpu_limit = 6 + int(2 * sum(map(seconds.get, selected)))
            if code := run_pytest(["-x", *files], SelectionPlugin(selected), cpu_limit):
                return "a hang or a crash in " * (code < 0) + Path("running.txt").read_text()
        return None
    finally:
        write_module(mutant.path, mutant.module.code)


def copy_project():
    shutil.rmtree(WORK_DIRECTORY, ignore_errors=True)
    shutil.copytree(
        ROOT, WORK_DIRECTORY, ignore=shutil.ignore_patterns(".*", "build", "*.so", "*.pyc")
    )
    if not (shared := WORK_DIRECTORY.parent / "shared").is_symlink():
        shared.symlink_to(ROOT.parent / "shared")
    os.chdir(WORK_DIRECTORY)
    Path("survivors").mkdir()
    Path("setup.cfg").write_text("[mutmut]\nsource_paths=llvm_structurize\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tests", nargs="*", default=TESTS, metavar="TEST")
    parser.add_argument("--count", type=int, default=400, help="the size of the sample")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=int, nargs="+", help="indices of mutants to rerun")
    parser.add_argument(
        "--rounds", type=float, nargs="+", default=[0.2, 2, 10], help="cumulative seconds per round"
    )
    options = parser.parse_args()
    copy_project()
    mutants = list(generate_mutants())
    random.Random(options.seed).shuffle(mutants)
    if run_pytest(options.tests, ProfilingPlugin(), 3600):
        print(f"Tests that fail with no mutant are excluded:\n{Path('pytest.log').read_text()}")
    seconds = json.loads(Path("seconds.json").read_text())
    lines = coverage.CoverageData("lines.db")
    lines.read()
    indices, survivor_count = options.only or range(min(options.count, len(mutants))), 0
    for index in indices:
        mutant = mutants[index]
        by_line = lines.contexts_by_lineno(str(WORK_DIRECTORY / mutant.path))
        reached = by_line if mutant.runs_at_import else mutant.get_statement_lines()
        tests = {test for line in reached for test in by_line.get(line, ())} & seconds.keys()
        killing_test = find_killing_test(mutant, tests, seconds, options.rounds)
        result = (
            f"killed by {killing_test}" if killing_test else f"SURVIVED, run by {len(tests)} tests"
        )
        print(f"{index} {mutant.path}:{mutant.line} {result}"[:200], flush=True)
        if not killing_test:
            survivor_count += 1
            Path(f"survivors/{index}.diff").write_text(mutant.diff)
    print(
        f"{len(mutants)} mutants, {len(indices)} tested, "
        f"{survivor_count} survivors in {WORK_DIRECTORY / 'survivors'}"
    )


if __name__ == "__main__":
    main()
