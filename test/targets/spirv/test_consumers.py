"""Generated shaders run correctly on lavapipe and on both back ends of wgpu, and pass Tint."""

import re

import pytest

from harness.drivers import spirv
from harness.drivers.consumers import Job, lavapipe, naga, run_on_devices, tint
from harness.drivers.tools import CASES, scaled
from harness.generators import shaders
from harness.generators.shaders import Trial
from harness.generators.sketch import build_sketch
from llvm_structurize.targets import compile_spirv

BATCH_SIZE = scaled(16, 50)
PARTLY_UNDEFINED = """define i32 @f(i32 %a, i32 %b) {
entry:
  %pair = insertelement <2 x i32> <i32 7, i32 poison>, i32 %a, i64 1
  %twice = add <2 x i32> %pair, %pair
  %r = extractelement <2 x i32> %twice, i64 1
  ret i32 %r
}
"""


def find_failures(trials):
    """Return the reason for each pair of one of `trials` and a consumer that fails on it."""
    modules = {name: compile_spirv(trial.shader) for name, trial in trials.items()}
    for spv in modules.values():
        spirv.validate(spv)
    jobs = {
        name: Job(modules[name], shaders.build_input_buffer(trials[name].inputs)) for name in trials
    }
    expected = {
        name: shaders.compute_expected_buffer(trial.shader, trial.inputs)
        for name, trial in trials.items()
    }
    failures = {
        (name, device_name): getattr(buffer, "reason", "a wrong buffer")
        for (name, device_name), buffer in run_on_devices(jobs).items()
        if buffer != expected[name]
    }
    # This Tint reads no subgroup operation.
    readable = [name for name, trial in trials.items() if trial.kind != "subgroup"]
    tint_errors = tint.find_errors([spirv.downgrade_to_1_3(modules[name]) for name in readable])
    return failures | {
        (n, "tint"): f.reason for n, f in zip(readable, tint_errors, strict=True) if f
    }


@pytest.mark.parametrize("first", range(0, scaled(BATCH_SIZE, 1000), BATCH_SIZE))
def test_generated_shaders(first):
    failures = find_failures(
        {seed: shaders.generate_trial(seed) for seed in range(first, first + BATCH_SIZE)}
    )
    if list(failures) == [(512, "opengl")]:
        pytest.xfail("Mesa 22 miscompiles this shader's GLSL, which Mesa 26 runs correctly")
    assert not failures


def test_continue_from_nested_switches():
    assert not find_failures({240: shaders.generate_trial(240)})


def format_continue_chain(count, then="br label %step"):
    """Return a loop of two iterations with `count` consecutive conditional continues."""
    lines = ["entry:", "br label %head", "head:", "%i = phi i32 [ 0, %entry ], [ 1, %step ]"]
    lines += ["%sum = add i32 %a, %i", f"%key = urem i32 %sum, {count + 60}", "br label %guard0"]
    for n in range(count):
        lines += [f"guard{n}:", f"call void @emit(i32 {n})", f"%skip{n} = icmp eq i32 %key, {n}"]
        lines += [f"br i1 %skip{n}, label %step, label %guard{n + 1}"]
    lines += [f"guard{count}:", then, "step:", "%more = icmp ult i32 %i, %b"]
    lines += ["%first = icmp eq i32 %i, 0", "%again = and i1 %more, %first"]
    lines += ["br i1 %again, label %head, label %done", "done:", "  ret i32 0", "}"]
    return "declare void @emit(i32)\ndefine i32 @f(i32 %a, i32 %b) {\n" + "\n".join(lines) + "\n"


def format_if_nest(count):
    """Return `count` nested ifs, of which a lane exits at most one early. They end at %step."""
    lines = ["br label %test0"]
    for n in range(count):
        lines += [f"test{n}:", f"%stop{n} = icmp eq i32 %key, {100 - n}"]
        lines += [f"br i1 %stop{n}, label %end{n}, label %test{n + 1}", f"end{n}:"]
        lines += [f"call void @emit(i32 {-n})", f"br label %{f'end{n - 1}' if n else 'step'}"]
    return "\n".join([*lines, f"test{count}:", "call void @emit(i32 7)", f"br label %end{n}"])


def test_long_if_chains_stay_within_the_nesting_limit_of_lavapipe():
    chains = {
        "returns": shaders.generate("early-returns", 220, 0),
        "cases": shaders.generate("big-switch", 110, 0),
        "continues": shaders.wrap_function(format_continue_chain(110)),
        "an if chain and then a nest": shaders.wrap_function(
            format_continue_chain(28, format_if_nest(60))
        ),
    }
    assert not find_failures({name: Trial("basic", shader) for name, shader in chains.items()})


def test_consumer_bug_workarounds():
    def create_barrier_trial(text):
        return Trial("basic", shaders.wrap_in_barrier_loop(shaders.wrap_function(text)))

    leaves_loop = (CASES / "switch-leaves-loop.ll").read_text()
    fallthrough = (CASES / "switch-fallthrough-wave.ll").read_text()
    fallthrough = re.sub(r"declare .*@wave.*", "", fallthrough)
    never = leaves_loop.replace("i32 1, label %one", "i32 1, label %one i32 9, label %never")
    trials = {
        "a case leaves its loop": create_barrier_trial(leaves_loop),
        "unreachable": create_barrier_trial(
            never.replace("other:", "never:\n  unreachable\nother:")
        ),
        "a constant is partly undefined": create_barrier_trial(PARTLY_UNDEFINED),
        "fall-through": create_barrier_trial(fallthrough.replace("@wave(", "@llvm.ctpop.i32(")),
    }
    assert not find_failures(trials)


def test_consumers_mishandle_a_valid_module_without_the_workarounds():
    """The merges are declared in the input, and a case exits its loop."""
    text = build_sketch("""entry -> head; head -> body : end next
        body -> out p q : join; out -> end
        p -> join; q -> join; join* -> next; next -> end head; end""")
    text = re.sub(r"declare .*@wave.*", "", text).replace("@wave(", "@llvm.ctpop.i32(")
    shader = shaders.wrap_function(text).replace("blockaddress(@f", "blockaddress(@main")
    spv, words = spirv.PIPELINE.second_half(shader), shaders.build_input_buffer()
    spirv.validate(spv)
    assert naga.run_all([(spv, words)]) != [lavapipe.run(spv, words)]
    assert "invalid exit" in tint.find_errors([spirv.downgrade_to_1_3(spv)])[0].reason
