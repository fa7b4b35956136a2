"""For fuzzed text, the parser builds LLVM's CFG if LLVM accepts it, and else reports an error."""

import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.drivers.tools import scaled
from harness.generators import layouts, shapes
from harness.oracles import jit
from harness.oracles.llvm_cfg import assert_same_cfg
from llvm_structurize import StructurizeError, parse_module, structurize
from llvm_structurize.ir.errors import UnsupportedError

INPUTS = sorted(Path(__file__).with_name("inputs").glob("*.ll"))
TOKENS = [layouts.tokenize(path.read_text("utf-8")) for path in INPUTS]
fuzz = settings(derandomize=True, database=None, deadline=None, max_examples=scaled(100, 20_000))


@pytest.mark.parametrize("seed", range(scaled(16, 2_000)))
def test_reformatted_functions_keep_their_behavior(seed):
    clean = shapes.generate_sample(seed, blocks=16, numbered=seed % 2 == 0, hints=True)
    text = layouts.scramble(clean, seed)
    assert_same_cfg(text)
    expected = jit.run_all(clean)
    for form in layouts.FORMS:
        jit.assert_outcomes(expected, structurize(text, form, verify_each=True))


def test_constant_is_separated_from_the_previous_token():
    text = """%T = type {i32}
define i32 @f(i1 %c, i1 %d, %T %p) {
entry: br i1 %c, label %tail, label %next
next: br i1 %d, label %tail, label %end
tail: %v = phi %T [zeroinitializer, %entry], [%p, %next] %r = extractvalue%T%v, 0 ret i32 %r
end: ret i32 1
}"""
    assert "%T zeroinitializer, 0" in structurize(text, "terminal-exits")


def assert_agrees_with_llvm(text, form):
    try:
        parse_module(text)
    except StructurizeError as error:
        with pytest.raises(StructurizeError) as caught:
            structurize(text, form)
        assert (caught.value.line, caught.value.column) == (error.line, error.column)
        return
    assert_same_cfg(text)
    try:
        result = structurize(text, form, verify_each=True)
    except UnsupportedError:
        return
    assert structurize(result, form) == result


@fuzz
@given(st.data(), st.sampled_from(layouts.FORMS), st.sampled_from(layouts.WHITESPACE_STYLES))
def test_mutated_tokens_are_parsed_or_rejected(data, form, spacing):
    tokens = list(data.draw(st.sampled_from(TOKENS)))
    index = data.draw(st.integers(0, len(tokens) - 1))
    # A token of the same kind leaves the text valid far more often than any other.
    same_kind = sorted({token for token in tokens if token[0] == tokens[index][0]})
    other = (
        st.sampled_from(same_kind)
        | st.sampled_from(tokens)
        | st.text('";/*%@!\\{}:0a \n', max_size=3)
    )
    tokens[index] = data.draw(other)
    assert_agrees_with_llvm(spacing(" ".join(tokens), random.Random(0)), form)


@fuzz
@given(st.lists(st.text(min_size=1, max_size=4), min_size=6, max_size=6, unique=True), st.data())
def test_arbitrary_names_are_supported(names, data):
    def quote_name(name):
        return '"' + name.replace("\\", "\\5C").replace('"', "\\22") + '"'

    f, c, x, a, b, out = map(quote_name, names)
    text = (
        f"define i1 @{f}(i1 %{c}) {{ br i1 %{c}, label %{a}, label %{b} "
        f"{a}: %{x} = xor i1 %{c}, true br i1 %{x}, label %{b}, label %{out} "
        f"{b}: br label %{a} {out}: ret i1 %{x} }}"
    )
    assert_agrees_with_llvm(text, data.draw(st.sampled_from(layouts.FORMS)))
