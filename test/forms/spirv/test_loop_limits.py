"""Test the limits for lavapipe, which converts the breaks of an unrolled or single-trip loop to
nested ifs.

Its results are wrong above 80 levels, so such nests are flattened or rejected.
"""

import pytest

from harness.drivers import spirv
from harness.drivers.consumers import lavapipe, naga
from harness.drivers.tools import scaled
from harness.generators import shaders, shapes
from harness.oracles import jit, wave
from llvm_structurize import StructurizeError, parse_module, spirv_merges, structurize
from llvm_structurize.targets import compile_spirv

INPUTS = [(key, 0) for key in (0, 5, 15, 23, 25, 30, 31, 35, 39, 45, 60, 70, 80, 85, 95, 99)]
UNRESTRICTED = "spirv-structurizer<max-depth=1023>"
UNROLL, DONT_UNROLL = 1, 2


def make_function(selection_depth, lines):
    """Return @f, which has `lines` inside `selection_depth` ifs. They end by branching to %exit."""
    nest = []
    for n in range(selection_depth):
        nest += [f"if{n}:", f"%skip{n} = icmp eq i32 %a, {200 + n}"]
        nest += [f"br i1 %skip{n}, label %endif{n + 1}, label %if{n + 1}", f"endif{n + 1}:"]
        nest += [f"call void @emit(i32 {-n})", f"br label %endif{n}"]
    body = [
        # Only lavapipe's optimizer sees that %never is false.
        *("entry:", "%zero = and i32 %a, 0", "%never = icmp ne i32 %zero, 0", "br label %if0"),
        *(*nest, f"if{selection_depth}:", "br label %preheader", "preheader:", *lines, "exit:"),
        *("call void @emit(i32 7)", f"br label %endif{selection_depth}", "endif0:", "  ret i32 0"),
    ]
    return "\n".join(
        [
            *("declare void @emit(i32)", "define i32 @f(i32 %a, i32 %b) {", *body, "}"),
            *("!0 = distinct !{!0, !1}", '!1 = !{!"llvm.loop.unroll.enable"}\n'),
        ]
    )


def make_single_trip_loop(break_count):
    lines = ["br label %test0"]
    for n in range(break_count):
        lines += [f"test{n}:", f"call void @emit(i32 {n})", f"%stop{n} = icmp eq i32 %a, {n}"]
        lines += [f"br i1 %stop{n}, label %exit, label %test{n + 1}"]
    return [*lines, f"test{break_count}:", "br i1 %never, label %test0, label %exit"]


def make_counted_loop(trip_count, metadata=""):
    return [
        *("br label %header", "header:", "%i = phi i32 [ 0, %preheader ], [ %next, %latch ]"),
        *("%stop = icmp eq i32 %i, %a", "br i1 %stop, label %exit, label %latch", "latch:"),
        *("%next = add i32 %i, 1", "call void @emit(i32 %next)"),
        f"%more = icmp ult i32 %next, {trip_count}",
        f"br i1 %more, label %header, label %exit{metadata}",
    ]


def make_loop_nest(depth, break_count=1):
    """Return `depth` nested loops that each run once, and each have `break_count` breaks."""
    lines = ["br label %header0"]
    for n in range(depth):
        lines += [f"header{n}:"]
        for k in range(break_count):
            key = n * break_count + k
            lines += [f"call void @emit(i32 {n})", f"%stop{n}.{k} = icmp eq i32 %a, {key}"]
            lines += [f"br i1 %stop{n}.{k}, label %exit{n}, label %body{n}.{k}", f"body{n}.{k}:"]
        lines += [f"br label %header{n + 1}", f"latch{n}:"]
        lines += [f"br i1 %never, label %header{n}, label %exit{n}", f"exit{n}:"]
        lines += [f"call void @emit(i32 {-n})", f"br label %{f'latch{n - 1}' if n else 'exit'}"]
    return [*lines, f"header{depth}:", f"br label %latch{depth - 1}"]


def make_hinted_loop(*exit_test):
    """Return an `Unroll` loop whose one exit tests %more, which `exit_test` defines."""
    return [
        *("br label %header", "header:", "%i = phi i32 [ 0, %preheader ], [ %next, %header ]"),
        *("%next = add i32 %i, 1", "call void @emit(i32 %next)", *exit_test),
        "br i1 %more, label %header, label %exit, !llvm.loop !0",
    ]


def make_unrolled_nest(selection_depth):
    """Return @f with two counted loops that each have a break, inside `selection_depth` ifs.

    The outer loop fills an array, so lavapipe unrolls it whatever its size.
    """
    lines = """%key = urem i32 %a, 17
br label %outer
outer:
%i = phi i32 [ 0, %preheader ], [ %i.next, %outer.latch ]
%i.stop = icmp eq i32 %i, %a
br i1 %i.stop, label %done, label %inner
inner:
%j = phi i32 [ 0, %outer ], [ %j.next, %inner.latch ]
%j.stop = icmp eq i32 %j, %key
br i1 %j.stop, label %outer.latch, label %inner.latch
inner.latch:
%j.next = add i32 %j, 1
%j.more = icmp ult i32 %j.next, 16
br i1 %j.more, label %inner, label %outer.latch
outer.latch:
call void @emit(i32 %j)
%element = getelementptr i32, ptr %array, i32 %i
store i32 %j, ptr %element
%i.next = add i32 %i, 1
%i.more = icmp ult i32 %i.next, 32
br i1 %i.more, label %outer, label %done
done:
br label %exit""".splitlines()
    return add_array(make_function(selection_depth, lines), 32)


def add_array(text, length):
    """Return `text` with a local %array of `length` words, which %exit reads at index %b."""
    define = f"%array = alloca [{length} x i32]\nstore i32 0, ptr %array\n"
    read = "%selected = getelementptr i32, ptr %array, i32 %b\n%value = load i32, ptr %selected\n"
    text = text.replace("entry:\n", f"entry:\n{define}")
    return text.replace("\nexit:\n", f"\nexit:\n{read}call void @emit(i32 %value)\n")


def get_loop_controls(text, passes="spirv-structurizer"):
    (function,) = parse_module(structurize(text, passes)).functions
    merges = spirv_merges(function)
    return {merge.header.name: merge.control for merge in merges if merge.continue_target}


CONSTANT_TEST = ["%more = icmp ult i32 %next, 100"]
COMBINED_TEST = ["%c = icmp ult i32 %next, 100", "%d = icmp ne i32 %i, %a", "%more = and i1 %c, %d"]
CLAMPED_TEST = [
    *("%c = icmp slt i32 %a, 100", "%count = select i1 %c, i32 %a, i32 100"),
    "%more = icmp slt i32 %next, %count",
]
# lavapipe takes the length of the array as the maximum trip count.
ARRAY_TEST = [
    *("%element = getelementptr i32, ptr %array, i32 %i", "store i32 %i, ptr %element"),
    "%more = icmp ult i32 %next, %a",
]
FUNCTIONS = {
    "100 breaks": make_function(0, make_single_trip_loop(100)),
    "30 breaks in a nest": make_function(60, make_single_trip_loop(30)),
    "an unrolled loop in a nest": make_function(60, make_counted_loop(32)),
    "an unroll hint": make_function(0, make_counted_loop(100, ", !llvm.loop !0")),
    "nested loops in a nest": make_function(60, make_loop_nest(30)),
    "nested loops with many breaks": make_function(0, make_loop_nest(5, 20)),
    "an unroll hint and a combined test": make_function(0, make_hinted_loop(*COMBINED_TEST)),
    "an unroll hint and a clamped count": make_function(0, make_hinted_loop(*CLAMPED_TEST)),
    "an unroll hint and an array": add_array(make_function(0, make_hinted_loop(*ARRAY_TEST)), 100),
    "nested unrolled loops": make_unrolled_nest(41),
}


def find_wrong_results(device, names, passes=None):
    texts = {name: shaders.wrap_function(FUNCTIONS[name]) for name in names}
    modules = [compile_spirv(text, passes=passes) for text in texts.values()]
    for spv in modules:
        spirv.validate(spv)
    buffers = device.run_all([(spv, shaders.build_input_buffer(INPUTS)) for spv in modules])
    return {
        name
        for (name, text), buffer in zip(texts.items(), buffers, strict=True)
        if buffer != shaders.compute_expected_buffer(text, INPUTS)
    }


@pytest.mark.parametrize(
    "device", scaled([lavapipe], [lavapipe, naga]), ids=lambda device: device.name
)
def test_each_function_is_correct_by_default(device):
    assert not find_wrong_results(device, FUNCTIONS)


def test_each_function_is_wrong_on_lavapipe_without_the_limits():
    names = scaled({"100 breaks", "an unrolled loop in a nest"}, set(FUNCTIONS))
    assert find_wrong_results(lavapipe, names, UNRESTRICTED) == names


def test_an_unroll_hint_is_kept_only_if_the_exit_test_folds():
    constant = make_function(0, make_hinted_loop(*CONSTANT_TEST))
    assert get_loop_controls(constant) == {"header": [UNROLL]}
    for exit_test in (COMBINED_TEST, CLAMPED_TEST):
        text = make_function(0, make_hinted_loop(*exit_test))
        assert get_loop_controls(text) == {"header": [0]}
        assert get_loop_controls(text, UNRESTRICTED) == {"header": [UNROLL]}


def test_an_outer_loop_is_not_unrolled_if_the_nest_would_exceed_the_limit():
    assert get_loop_controls(make_unrolled_nest(2)) == {"outer": [0], "inner": [0]}
    deep = make_unrolled_nest(41)
    assert get_loop_controls(deep) == {"outer": [DONT_UNROLL], "inner": [0]}
    assert get_loop_controls(deep, UNRESTRICTED) == {"outer": [0], "inner": [0]}
    constant_inner = deep.replace("br i1 %j.stop, label %outer.latch, label", "br label")
    assert get_loop_controls(constant_inner) == {"outer": [0], "inner": [0]}


def test_a_loop_keeps_its_breaks_up_to_the_limit():
    assert " phi " not in structurize(
        make_function(0, make_single_trip_loop(31)), "spirv-structurizer"
    )
    assert " phi " in structurize(make_function(0, make_single_trip_loop(32)), "spirv-structurizer")


def test_loops_nested_past_the_limit_are_an_error_at_the_innermost_header():
    structurize(make_function(0, make_loop_nest(44)), "spirv-structurizer,verify<spirv>")
    text = make_function(0, make_loop_nest(45))
    with pytest.raises(
        StructurizeError, match=r"45 deep, and the limit is 44, .* max-depth"
    ) as error:
        structurize(text, "spirv-structurizer")
    assert "%stop44.0" in text.splitlines()[error.value.line - 1]
    raised = structurize(text, "spirv-structurizer<max-depth=65>,verify<spirv>")
    assert jit.run(raised, INPUTS) == jit.run(text, INPUTS)


def test_nest_that_exceeds_the_limit_after_flattening_is_an_error():
    text = make_function(0, make_loop_nest(40, 2))
    with pytest.raises(StructurizeError, match="limit is 76, which the option max-depth") as error:
        structurize(text, "spirv-structurizer")
    assert text.splitlines()[error.value.line - 1].startswith("define i32 @f")
    structurize(text, UNRESTRICTED + ",verify<spirv>")


@pytest.mark.parametrize("shape", ["many-exits", "c-like", "gotos", "irreducible"])
def test_a_single_break_keeps_results_and_convergence(shape):
    """A low `max-depth` gives a single break to each loop with over 4 exits."""
    for seed in range(scaled(4, 200)):
        before = shapes.generate(shape, 50, seed, wave=("calls", "tokens")[seed % 2])
        after = structurize(before, "spirv-structurizer<max-depth=8>,verify<spirv>")
        jit.assert_same_behavior(before, after)
        wave.assert_same_waves(before, after, "spirv", seed=seed, runs=1)


@pytest.mark.parametrize(
    ("shape", "block_count", "max_depth", "seed"),
    [("many-exits", 50, 8, 11), ("many-exits", 200, 64, 1), ("early-returns", 400, 64, 0)],
)
def test_flattening_does_not_bypass_an_anchor_token(shape, block_count, max_depth, seed):
    before = shapes.generate(shape, block_count, seed, wave="tokens")
    after = structurize(before, f"spirv-structurizer<max-depth={max_depth}>,verify<spirv>")
    jit.assert_same_behavior(before, after)
    wave.assert_same_waves(before, after, "spirv", seed=seed, runs=1)
