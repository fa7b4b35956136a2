"""The invariants of every form, as checks for the behavior tests and the fault injection tests."""

import re
from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

from harness.generators import small_graphs
from harness.generators.graph import Graph
from harness.oracles import jit, wave
from llvm_structurize import Module, parse_module, structurize
from llvm_structurize.api import validate_parsed_modules

FORMS = {
    "flow": "structurizecfg",
    "scopenest": "scopenested",
    "spirv": "spirv-structurizer",
    "regions": "structurize-regions",
}
_NEVER_CLONED = re.compile(r"\bcall (?!.*@llvm\.(?:spv|dbg)\.)|\b(?:volatile|atomic|atomicrmw)\b")


@contextmanager
def annotate_failures(label):
    """Prefix `label` to any `AssertionError`, to identify which of a test's runs failed."""
    try:
        yield
    except AssertionError as error:
        raise AssertionError(f"{label}: {error}") from error


def structurize_and_verify(ir, form, verify=True, validate=True):
    """Return `ir` in `form`, verified and validated.

    It avoids `verify_each`, which has LLVM parse the module once per function.
    """
    return structurize(ir, f"{FORMS[form]},verify<{form}>", verify=verify, validate=validate)


def assert_proved(before, after):
    """Assert that the validator proves every function of the valid module `after`.

    Call it after executing both, since a counterexample says more than a failed proof.
    """
    for result in validate_parsed_modules(Module(before), Module(after)):
        assert result.is_proved, f"@{result.function} is {result.describe()}"


def choose_block_count(seed):
    """Return a block count for `seed`.

    Large ones are rare, since they cost time and find few more bugs.
    """
    return 5 + seed % (53 if seed % 11 == 0 else 29)


def merge_modules(modules):
    """Return one module from `modules`, which maps a new name for each module's @f to its text."""
    declarations, bodies, id_offset = {}, [], 0
    for name, text in modules.items():
        text = re.sub(
            r"!(\d+)", lambda match, id_offset=id_offset: f"!{int(match[1]) + id_offset}", text
        )
        id_offset += len(re.findall(r"(?m)^!\d", text))
        header, _, body = text.partition("define i32 @f(")
        declarations.update(dict.fromkeys(header.splitlines()))
        bodies.append(f"define i32 @{name}({body}")
    # A type must be defined before a function uses it, so all declarations come first.
    return "\n".join([*declarations, *bodies])


def check_pipelines(before, pipelines):
    """Assert that each of `pipelines` produces its form, preserves behavior and contents, and is
    idempotent."""
    expected, contents = jit.run_all(before), _collect_contents(before)
    executed = {before}
    for passes in pipelines:
        # `verify_each` has LLVM check every function that changed.
        after = structurize(before, passes, verify=False, verify_each=True)
        with annotate_failures(passes):
            if after not in executed:
                executed.add(after)
                jit.assert_outcomes(expected, after)
                _assert_contents(contents, after, passes)
                assert_proved(before, after)
            last = passes.rpartition(",")[2]
            assert last not in FORMS.values() or structurize(after, last) == after, (
                "a second run changed it"
            )


def check_graphs(batch, effects, forms=FORMS):
    """Assert that each of `forms` is valid and preserves behavior on the graphs in `batch`."""
    before = small_graphs.build_module(batch, effects)
    expected = small_graphs.record_outcomes(before, batch)
    for form in forms:
        # The JIT verifies what it runs.
        after = structurize_and_verify(before, form, verify=False, validate=False)
        if small_graphs.record_outcomes(after, batch) != expected:
            with annotate_failures(form):
                small_graphs.assert_same_behavior(before, after)
                raise AssertionError("a function that never returns has other side effects")
        with annotate_failures(form):
            assert_proved(before, after)


def check_waves(before, forms=FORMS, **options):
    """Assert that no form changes a call's active lanes or branches on undef.

    Return the outputs by form.
    """
    outputs = {form: structurize(before, FORMS[form], verify=False) for form in forms}
    for form, after in outputs.items():
        # The interpreter runs LLVM's verifier, and checks the form independently.
        with annotate_failures(form):
            wave.assert_same_waves(before, after, form, **options)
            assert_proved(before, after)
    return outputs


def build_graph(function):
    """Return the `harness.generators.graph.Graph` of `function`, whose nodes are block indices."""
    index_of = {block: index for index, block in enumerate(function.blocks)}
    return Graph([[index_of[target] for target in b.successors] for b in function.blocks])


class _Contents(NamedTuple):
    names: set
    phis: set
    never_cloned: Counter
    allocas_in_entry: int


def _collect_contents(text, is_output=False):
    return {f.name: _collect_live_contents(f, is_output) for f in parse_module(text).functions}


def _collect_live_contents(function, is_output):
    live = [function.blocks[index] for index in build_graph(function).order]
    # A block that contains only `unreachable` need not be preserved: its edge may be redirected.
    # The same applies to a bare return on the untaken side of a constant branch.
    empty = {b for b in live if b.terminator.opcode == "unreachable"} | _find_untaken_exits(live)
    labels = [f"%{b.name}" for b in live if is_output or b.body.strip() or b not in empty]
    return _Contents(
        _filter_named([*labels, *(name for block in live for name in block.definitions)]),
        _filter_named(param.name for block in live for param in block.params),
        Counter(word for block in live for word in _NEVER_CLONED.findall(block.body)),
        function.blocks[0].body.count("= alloca "),
    )


def _find_untaken_exits(blocks):
    constant = [b for b in blocks if b.terminator.opcode == "br" and len(b.successors) == 2]
    constant = [b for b in constant if b.terminator.value in ("true", "false")]
    untaken = {b.successors[b.terminator.value == "true"] for b in constant}
    return {b for b in untaken if not b.successors}


def _filter_named(names):
    return {name for name in names if not name[1:].isdigit()}


def _assert_contents(expected, text, passes):
    for name, new in _collect_contents(text, is_output=True).items():
        old = expected[name]
        cloned = new.never_cloned - old.never_cloned
        assert not cloned, f"@{name} has cloned {dict(cloned)}"
        assert new.allocas_in_entry == old.allocas_in_entry, f"@{name} has moved an alloca"
        # A region tree omits loop-invariant phis.
        required = old.names if FORMS["regions"] in passes else old.names | old.phis
        missing = required - new.names - new.phis
        assert not missing, f"@{name} has lost {sorted(missing)}"
