"""The pipeline parser."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llvm_structurize import StructurizeError
from llvm_structurize.pipeline.parser import parse_pipeline
from llvm_structurize.pipeline.registry import PASSES

NAMES = ("structurizecfg", "lower-switch", "verify", "verify<flow>", "print<regions>")
fuzz = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def parse_pass_names(text):
    return [step.entry.name for step in parse_pipeline(text)]


def test_options_are_parsed():
    (step,) = parse_pipeline("scopenested< no-terminal-exits ; clone-budget = 7;skip-unsupported>")
    assert step.options == {"terminal_exits": False, "clone_budget": 7}
    assert step.skip_unsupported


def test_cache_verification_passes_are_ignored():
    assert parse_pass_names("verify<loops>,fix-irreducible,function(verify<domtree>)") == [
        "fix-irreducible"
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lower-switch", {}),
        ("verify<flow>", {"skip-uniform-regions": False}),
        ("dot-cfg", {"only": False, "prefix": "", "match": ""}),
        ("spirv-structurizer", {"terminal-exits": True, "clone-budget": 20, "max-depth": 64}),
    ],
)
def test_options_come_from_the_signature(name, expected):
    assert repr(PASSES[name].options) == repr(expected)  # `repr` tells False from 0.


def test_an_empty_pipeline_has_no_steps():
    assert parse_pass_names(" ") == []


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("verify,structurize-cfg", 8, "did you mean 'structurizecfg'"),
        ("instcombine", 1, "unknown pass 'instcombine'; see -print-passes"),
        ("verify<scopenested>", 1, "did you mean 'verify<scopenest>'"),
        ("print<flow>", 1, "unknown pass 'print<flow>'"),
        ("verify,", 8, "expected the name of a pass"),
        ("verify verify", 8, "expected ','"),
        ("function(verify", 16, r"expected '\)'"),
        ("function(verify))", 17, r"unexpected '\)'"),
        ("verify) ,verify", 7, r"unexpected '\)'"),
        ("loop(verify)", 1, "'loop' cannot contain other passes"),
        ("scopenested<clone-budget=1", 12, "expected '>'"),
        ("scopenested<clone-budget=-1>", 13, "needs a non-negative integer"),
        ("scopenested<clone-budget>", 13, "needs a non-negative integer"),
        ("scopenested<terminal-exits=0>", 13, "takes no value"),
        ("scopenested<clone-buget=1>", 13, "did you mean 'clone-budget'"),
        ("scopenested<nest>", 13, "unknown option 'nest'; expected one of"),
        ("scopenested<terminal-exits,clone-budget=1>", 13, "separate options with ';'"),
        ("verify<spirv;skip-unsupported>", 14, "the pass has no options"),
    ],
)
def test_error_has_message_and_column(text, column, message):
    with pytest.raises(StructurizeError, match=message) as caught:
        parse_pipeline(text)
    assert (caught.value.filename, caught.value.column) == ("<passes>", column)


def _build_nested_pipelines(inner):
    def join_pipelines(wrapper, comma, parts):
        return wrapper.format(comma.join(text for text, _ in parts)), [
            name for _, pass_names in parts for name in pass_names
        ]

    wrappers = st.sampled_from(("{}", "function({})", " module( {} ) "))
    return st.builds(
        join_pipelines, wrappers, st.sampled_from((",", " ,\n")), st.lists(inner, min_size=1)
    )


@fuzz
@given(
    st.recursive(
        st.sampled_from([(name, [name]) for name in NAMES]), _build_nested_pipelines, max_leaves=8
    )
)
def test_nesting_preserves_pass_order(pipeline):
    text, expected = pipeline
    assert parse_pass_names(text) == expected


_TOKENS = (*NAMES, "scopenested", "function(", "clone-budget", "no-", "print", *"<>(),;= 1\n\0é")


@fuzz
@given(st.lists(st.sampled_from(_TOKENS), max_size=8).map("".join))
def test_any_text_is_parsed_or_rejected_with_location(text):
    try:
        parsed = parse_pass_names(text)
    except StructurizeError as error:
        assert error.column <= len(text.split("\n")[error.line - 1]) + 1
    else:
        assert len(parsed) == (text.count(",") + 1 if text.strip() else 0)
        assert text.count("(") == text.count(")")
