"""The option syntax of `llvm-structurize`."""

import pytest

from llvm_structurize import StructurizeError
from llvm_structurize.cli.opt import parse_arguments


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("", {"inputs": ["-"], "output": "-", "passes": "structurizecfg", "text": False}),
        ("--S - --o=x", {"inputs": ["-"], "output": "x", "text": True}),
        ("-passes=a<b=1>", {"passes": "a<b=1>"}),
        ("--passes a", {"passes": "a"}),
        ("-p a", {"passes": "a"}),
        ("-p=a", {"passes": "a"}),
        ("-passes=", {"passes": ""}),
        ("-lowerswitch a --structurizecfg", {"passes": "lower-switch,structurizecfg"}),
        ("a -j4 b -output-dir d c", {"inputs": ["a", "b", "c"], "jobs": 4, "output_dir": "d"}),
        ("-j 2 --verify-each", {"jobs": 2, "verify_each": True}),
        (
            "-S=false --verify-loop-info -verify-dom-info=1 -stats=true",
            {"text": False, "stats": True},
        ),
        (
            "-structurizecfg-skip-uniform-regions -p structurizecfg,x(structurizecfg<a>),y<b>",
            {
                "passes": "structurizecfg<skip-uniform-regions>,"
                "x(structurizecfg<skip-uniform-regions;a>),y<b>"
            },
        ),
        ("-structurizecfg-skip-uniform-regions=0", {"passes": "structurizecfg"}),
        ("-S -- -S", {"inputs": ["-S"]}),
    ],
)
def test_valid_arguments_are_parsed(command_line, expected):
    assert expected.items() <= vars(parse_arguments(command_line.split())).items()


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("-opaque-pointers", "unknown option '-opaque-pointers'"),
        ("--output=x", "unknown option '--output=x'"),
        ("-print-after", "did you mean '-print-after-all'"),
        ("-stat", "did you mean '-stats'"),
        ("-structurize-cfg", "did you mean '-structurizecfg'"),
        ("-unroll-runtime", "unknown option '-unroll-runtime'; see --help"),
        ('-mtriple=a"b', "invalid value 'a\"b' for -mtriple"),
        ("-o", "expected one argument"),
        ("-o -structurizecfg in.ll", "expected one argument"),
        ("-j x", "-j"),
        ("-j 0", "at least 1, not 0"),
        ("-j -1", "at least 1, not -1"),
        ("-structurizecfg -p verify", "not both"),
        ("a b", "several inputs need -output-dir"),
        ("-output-dir d", "named input files"),
        ("-output-dir d a -o x", "no -o"),
    ],
)
def test_invalid_arguments_are_rejected(command_line, message):
    with pytest.raises(StructurizeError, match=message):
        parse_arguments(command_line.split())
