"""Random numba-vulkan kernels with barriers in uniform loops, and divergent `continue`s after them.

Each thread publishes a counter before a barrier and adds its neighbor's after it, so the result
shows whether all threads ran every iteration together. `simulate_kernel` gives the expected one.
"""

import random
import re
from collections import defaultdict

THREAD_COUNT = 16

_PROLOGUE = """\
def kernel(result, limits):
    index = nv.local_id(0)
    tile = nv.shared.array(16, np.int32)
    limit = limits[0]
    total = index
"""
_EXCHANGE = """\
tile[index] = total
nv.syncthreads()
total = (total + tile[(index + 1) % 16] + 1) % 1009
nv.syncthreads()"""
# Each is a loop's initialization, its header, and its statements before any `continue`.
_LOOPS = (
    ("{n} = 0", "while True:", "{n} += 1\nif {n} > limit:\n    break"),
    ("{n} = 0", "while {n} < limit:", "{n} += 1"),
    ("{n} = 0", "while {n} < limit or {n} == 3:", "{n} += 1"),
    (
        "{n} = 0\n{n}_go = limit > 0",
        "while {n}_go:",
        "{n} += 1\nif {n} > limit:\n    {n}_go = False",
    ),
    ("", "for {n} in range(limit):", ""),
)


def generate_kernel(seed):
    """Return the source of `kernel(result, limits)`, which needs the globals `nv` and `np`."""
    rng = random.Random(seed)
    lines = _generate_loop(rng, 1) if seed % 4 else _generate_flag_loop(rng)
    lines.append("result[index] = total")
    return _PROLOGUE + "".join(f"    {line}\n" for line in lines)


def _generate_loop(rng, depth):
    before, header, step = (part.format(n=f"n{depth}") for part in rng.choice(_LOOPS))
    body = _generate_loop(rng, depth + 1) if depth < 3 and rng.random() < 0.5 else []
    body += [*step.splitlines(), *_EXCHANGE.splitlines()]
    for _ in range(rng.randint(1, 2)):
        body += [f"if total % {rng.randint(2, 4)} == 0:"]
        body += [*["    total += 5"] * rng.randint(0, 1), "    continue", "total += 3"]
    return [*before.splitlines(), header, *(f"    {line}" for line in body)]


def _generate_flag_loop(rng):
    """Return a loop whose only phi is its flag, so that LLVM can thread a `continue` past it."""
    body = [
        *_EXCHANGE.replace("total", "result[index]").splitlines(),
        "counts[index] += 1",
        f"if result[index] % {rng.randint(2, 4)} == 0 and counts[index] < limit:",
        "    result[index] += 5",
        "    go = True",
        "    continue",
        "go = counts[index] < limit",
    ]
    before = [
        "counts = nv.shared.array(16, np.int32)",
        "counts[index] = 0",
        "result[index] = total",
    ]
    before.append(rng.choice(["go = limit > 0", "go = True"]))
    return [*before, "while go:", *(f"    {line}" for line in body), "total = result[index]"]


def simulate_kernel(source, limit):
    """Return `result` after running each thread of `source` as a generator, barrier by barrier."""
    source = source.replace("nv.syncthreads()", "yield").replace("nv.local_id(0)", "index")
    source = re.sub(r"(\w+) = nv.shared.*", r"\1 = shared['\1']", source)
    namespace, result, shared = {}, [0] * THREAD_COUNT, defaultdict(lambda: [0] * THREAD_COUNT)
    exec(source.replace("limits):", "limits, index, shared):"), namespace)
    threads = [namespace["kernel"](result, [limit], index, shared) for index in range(THREAD_COUNT)]
    while threads:
        threads = [thread for thread in threads if next(thread, False) is None]
    return result
