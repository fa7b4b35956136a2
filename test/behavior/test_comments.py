"""Test that comments, debug records and quoted names do not affect the code that a pass emits."""

import re

import pytest

from harness.drivers.tools import CASES, scaled
from harness.generators import kernels, shapes
from llvm_structurize import parse_module, structurize
from llvm_structurize.analysis.constraints import PhiRules
from llvm_structurize.analysis.def_use import UseIndex
from llvm_structurize.analysis.register_pressure import RegisterPressure
from llvm_structurize.pipeline.registry import BUILT_IN, PASSES, PassKind

TRANSFORMS = sorted(name for name in BUILT_IN if PASSES[name].kind is PassKind.TRANSFORM)
MISLEADING_COMMENT = (
    "token musttail call tailcc @llvm.amdgcn.unreachable() @llvm.amdgcn.endpgm() convergent "
    "volatile store alloca icmp %c = or i1 true, poison, i8* #dbg_value( "
    + ", ".join(f"i32 {number}" for number in range(1000, 1030))
)
JOIN_WITH_RECORDS = (CASES / "core" / "debug-records-in-join.ll").read_text()


def strip_comments(text):
    return re.sub(r";.*", "", text).split()


def add_comments(text):
    """Append to each instruction in `text` a comment that lists its values with wide vector
    types."""

    def append_comment(line):
        vectors = " ".join(f"<32 x double> {name}" for name in re.findall(r"%[\w.]+", line[0]))
        return f"{line[0]} ; {MISLEADING_COMMENT} {vectors}"

    return re.sub(r"(?m)^  .*$", append_comment, text)


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.filterwarnings("ignore::llvm_structurize.StructurizeWarning")
def test_comments_do_not_change_the_output(name):
    texts = [shapes.generate_sample(seed, blocks=20) for seed in range(scaled(2, 100))]
    texts += [
        kernels.build_module([kernels.generate_sample(seed)]) for seed in range(scaled(0, 30))
    ]
    texts.append((CASES / "registers" / "arm-order.ll").read_text())
    texts.append((CASES / "regressions" / "chain-call-in-two-arms.ll").read_text())
    for text in texts:
        outputs = [
            structurize(variant, f"{name}<skip-unsupported>")
            for variant in (text, add_comments(text))
        ]
        assert strip_comments(outputs[0]) == strip_comments(outputs[1])


@pytest.mark.parametrize(
    ("replacement", "block_count"),
    [
        (r"\g<0>", 3),
        (r"; \g<0>", 3),
        (
            r"call void @llvm.dbg.value(metadata \1, metadata !4, metadata !DIExpression())"
            ", !dbg !5",
            3,
        ),
        (r"call void @use(\1)", 4),
        (r"call void @use(\1), !dbg !5", 4),
    ],
)
def test_separate_joins_counts_only_literals_in_code(replacement, block_count):
    text = re.sub(r"#dbg_value\((i32 \d+).*", replacement, JOIN_WITH_RECORDS)
    text += "declare void @use(i32)\ndeclare void @llvm.dbg.value(metadata, metadata, metadata)"
    assert (
        len(parse_module(structurize(text, "separate-joins")).function("f").blocks) == block_count
    )


@pytest.mark.parametrize("name", ["%v", '%"v w"'])
def test_vector_size_comes_from_code_for_any_name(name):
    text = f"""define void @f() {{
    entry:
      {name} = load <16 x i32>, ptr null
      br label %exit
    exit:
      %copy = phi <16 x i32> [ {name}, %entry ]
      store <16 x i32> {name}, ptr null ; <2 x i32> {name}
      ret void
    }}"""
    function = parse_module(text).function("f")
    assert RegisterPressure(function, UseIndex(function)).estimate_growth(function.blocks[:1]) == 16


@pytest.mark.parametrize(
    ("type_", "expected"),
    [("%struct.ptr", None), ('%"vector<int *>"', None), ("{ ptr }", "Vulkan"), ("%s*", "Vulkan")],
)
def test_type_name_is_not_mistaken_for_a_pointer(type_, expected):
    module = parse_module('%struct.ptr = type {}\n%"vector<int *>" = type {}\n%s = type {}')
    assert PhiRules(module.types, is_vulkan=True).find_restriction(type_) == expected
