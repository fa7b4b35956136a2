"""The overhead of our pass in Numba's compile time, on twenty varied functions.

    python -m bench.numba_overhead

Each build runs in a new process, since Numba caches the library routines that it has compiled.
Times are CPU seconds, which are less sensitive to load than wall time.
"""

import gc
import json
import subprocess
import sys
from pathlib import Path
from time import process_time
from unittest import mock

ROOT = Path(__file__).resolve().parent.parent
TARGET = 0.10


def measure_overhead(rounds=3):
    """Return the metrics of the fastest of `rounds` builds of each kind.

    `pass_overhead` is the time in our pass, including printing and parsing, divided by the rest of
    that build. `added` compares whole builds, so it also counts LLVM's extra work on the structured
    IR. `second` has the same metrics for a second compilation in each process. That is our worst
    case: Numba reuses its library routines, while our pass processes all of them again.
    """
    runs = [
        (_build_in_subprocess("baseline"), _build_in_subprocess("structurized"))
        for _ in range(rounds)
    ]
    first, second = (
        _compare_builds([(baseline[i], ours[i]) for baseline, ours in runs]) for i in (0, 1)
    )
    return {**first, "second": second}


def _compare_builds(builds):
    baseline, ours = (min(kind, key=_sum_seconds) for kind in zip(*builds, strict=True))
    in_pass = sum(row["pass"] for row in ours.values())
    return {
        "baseline_seconds": _sum_seconds(baseline),
        "structurized_seconds": _sum_seconds(ours),
        "pass_seconds": in_pass,
        "pass_overhead": in_pass / (_sum_seconds(ours) - in_pass),
        "added": _sum_seconds(ours) / _sum_seconds(baseline) - 1,
        "functions": {name: {"baseline": baseline[name]["total"], **ours[name]} for name in ours},
    }


def _sum_seconds(build):
    return sum(row["total"] for row in build.values())


def _build_in_subprocess(kind):
    command = [sys.executable, "-m", "bench.numba_overhead", kind]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def _build_samples(kind):
    import numba

    from harness.generators.numba_functions import SAMPLES
    from llvm_structurize.numba import compiler, njit

    run_passes = compiler.run_passes
    rows = {}

    def run_timed(module, passes):
        started = process_time()
        result = run_passes(module, passes)
        row["pass"] += process_time() - started
        return result

    with mock.patch.object(compiler, "run_passes", run_timed):
        for sample in SAMPLES:
            row = rows[sample.name] = {"pass": 0.0}
            # A full collection costs as much as a small function, and would add noise.
            gc.freeze()
            started = process_time()
            sample.compile(numba.njit if kind == "baseline" else njit)
            row["total"] = process_time() - started
    return rows


def _build_twice(kind):
    import numba

    # Numba loads most of itself on its first compilation, which would understate our overhead.
    numba.njit("int64(int64)")(lambda x: x + 1)
    return [_build_samples(kind), _build_samples(kind)]


def _print_report(result):
    print(f"{'CPU ms':26}{'Numba':>8}{'ours':>8}{'in pass':>9}")
    for name, row in result["functions"].items():
        baseline, total, in_pass = (1000 * row[key] for key in ("baseline", "total", "pass"))
        print(f"{name:26}{baseline:8.0f}{total:8.0f}{in_pass:9.1f}")
    print(f"our pass adds {result['pass_overhead']:.1%} (the target is at most {TARGET:.0%})")
    print(f"whole builds differ by {result['added']:+.1%}")
    second = result["second"]
    print(
        f"second build: our pass adds {second['pass_overhead']:.1%}, "
        f"whole builds {second['added']:+.1%}"
    )


if __name__ == "__main__":
    if sys.argv[1:] in (["baseline"], ["structurized"]):
        print(json.dumps(_build_twice(sys.argv[1])))
    else:
        _print_report(measure_overhead())
