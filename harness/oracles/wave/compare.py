"""Compares a transformed function with the original, and generates the inputs for that."""

import random
from collections import Counter
from functools import lru_cache
from itertools import zip_longest

from harness.oracles.wave.convergence import run_reference
from harness.oracles.wave.errors import ExecutionError
from harness.oracles.wave.hardware import run
from harness.oracles.wave.program import load_program


def _generate_arguments(rng):
    # Small values match switch cases, and wide ones set the high bits that conditions test.
    return tuple(rng.getrandbits(rng.choice((4, 32, 32))) for _ in range(2))


def generate_uniform_inputs(lanes=8, seed=0):
    """Return the same `(a, b)` for each of `lanes` lanes."""
    return [_generate_arguments(random.Random(seed))] * lanes


def generate_divergent_inputs(lanes=8, seed=0):
    """Return an independent `(a, b)` for each of `lanes` lanes."""
    rng = random.Random(seed)
    return [_generate_arguments(rng) for _ in range(lanes)]


def _generate_input_sets(lanes, seed, runs):
    """Return `runs` input sets.

    All are divergent except the second, in which whole arms have an empty mask.
    """
    generators = (
        generate_uniform_inputs if i == 1 else generate_divergent_inputs for i in range(runs)
    )
    return [generate(lanes, seed * runs + i) for i, generate in enumerate(generators)]


def compute_overhead(before, after, form, inputs):
    """Return the instructions issued in `after`, minus the reference's count for `before`."""
    return run(after, inputs, form).issued - run_reference(before, inputs).issued


def _find_lane_set_differences(expected, actual):
    for site in {**expected.sites, **actual.sites}:
        expected_sets, actual_sets = (
            [sorted(s) for s in o.sites.get(site, [])] for o in (expected, actual)
        )
        # Groups with no lane in common may run in either order.
        if expected_sets != actual_sets and any(
            [s for s in expected_sets if lane in s] != [s for s in actual_sets if lane in s]
            for lane in range(len(expected.results))
        ):
            yield (
                f"site {site} is run by other lanes\n"
                f"  expected {expected_sets}\n  got      {actual_sets}"
            )


def _find_lane_differences(expected, actual, events):
    for lane, traces in enumerate(zip(expected.traces, actual.traces, strict=True)):
        filtered = ([event for event in trace if event[0] in events] for trace in traces)
        for index, (expected_value, actual_value) in enumerate(zip_longest(*filtered)):
            if expected_value != actual_value:
                yield (
                    f"side effect {index} of lane {lane} is {actual_value}, "
                    f"expected {expected_value}"
                )
        if (expected_value := expected.results[lane]) != (actual_value := actual.results[lane]):
            yield f"lane {lane} returns {actual_value}, expected {expected_value}"
        if expected.memories[lane] != actual.memories[lane]:
            yield f"lane {lane} ends with different values in the globals"


def _assert_no_differences(differences, inputs):
    if first := next(differences, None):
        raise ExecutionError(f"{first}\n  on inputs {inputs}")


def _run_function(role, text, inputs, form=None):
    try:
        return run(text, inputs, form) if form else run_reference(text, inputs)
    except ExecutionError as error:
        raise type(error)(f"in the {role} function, {error}\n  on inputs {inputs}") from None


@lru_cache(maxsize=8)
def _run_original(text, inputs):
    """Return the reference outcome of `text`.

    It is cached, since several forms are compared with it.
    """
    return _run_function("original", text, list(inputs))


def _count_site_copies(text):
    blocks = load_program(text).blocks.values()
    return Counter(i.site for block in blocks for i in block.body if i.site is not None)


def assert_same_waves(before, after, form, lanes=8, seed=0, runs=5):
    """Assert that `after`, run as `form`, has the behavior and active lanes of `before`.

    With `form=None`, `after` need not be structured, and the reference runs it too.
    """
    for inputs in _generate_input_sets(lanes, seed, runs):
        expected = _run_original(before, tuple(inputs))
        actual = _run_function("new", after, inputs, form)
        # Wrong lanes give wrong values, so they are the cause to report.
        _assert_no_differences(_find_lane_set_differences(expected, actual), inputs)
        _assert_no_differences(_find_lane_differences(expected, actual, ("emit", "store")), inputs)
    # A clone changes the lane sets only on inputs that reach both copies at once.
    original = _count_site_copies(before)
    for site, count in _count_site_copies(after).items():
        if count > max(original[site], 1):
            raise ExecutionError(f"the convergent call of site {site} has been cloned")


def assert_same_results(before, after, lanes=1, seed=0, runs=16):
    """Assert that `after` has the results of `before`, ignoring sites, stores and form.

    This is for optimized code. By default it runs one lane at a time, because LLVM may regroup
    lanes where no token forbids it: it splits a loop that has several back edges, and reorders
    irreducible cycles.
    """
    for inputs in _generate_input_sets(lanes, seed, runs):
        expected, actual = (
            _run_function("original", before, inputs),
            _run_function("new", after, inputs),
        )
        _assert_no_differences(_find_lane_differences(expected, actual, ("emit",)), inputs)
