"""Each rule of the validator, on a pair of functions that it proves and on near misses."""

import pytest

from llvm_structurize import structurize, validate_translation
from llvm_structurize.validation import validator

DECLARATIONS = """
@cell = global i32 0
declare void @emit(i32)
declare void @use(float)
declare i32 @read()
declare i32 @llvm.umax.i32(i32, i32)
declare i32 @personality(...)
!0 = !{}
!1 = !{i32 0, i32 8}
!2 = !{i32 0, i32 4}
"""
HEADER = "i32 @f(i32 %a, i32 %b, i1 %c, i1 %d, float %x) personality ptr @personality"


def build_module(body):
    """Return a module whose @f has `body`, in which `|` separates lines."""
    lines = "\n  ".join(line.strip() for line in body.split("|"))
    return f"define {HEADER} {{\nentry:\n  {lines}\n}}\n{DECLARATIONS}"


def validate(before, after):
    (result,) = validate_translation(build_module(before), build_module(after))
    return result


def build_diamond(type_, if_true, if_false, use, flags=""):
    """Return a body in which `use` reads %p, a phi of `if_true` and `if_false` on %c."""
    phi = f"%p = phi {flags} {type_} [ {if_true}, %t ], [ {if_false}, %entry ]"
    return f"br i1 %c, label %t, label %j | t: | br label %j | j: | {phi} | {use}"


def build_integer_diamond(if_true, if_false):
    return build_diamond("i32", if_true, if_false, "ret i32 %p")


def build_float_diamond(flags):
    return build_diamond("float", "%x", "1.0", "call void @use(float %p) | ret i32 0", flags)


def build_branch(condition, if_true="ret i32 1", if_false="ret i32 2"):
    return f"{condition} | br i1 %k, label %t, label %e | t: | {if_true} | e: | {if_false}"


def build_guarded(instruction):
    return f"br i1 %c, label %t, label %e | t: | {instruction} | ret i32 %v | e: | ret i32 0"


def build_speculated(instruction):
    return f"{instruction} | %r = select i1 %c, i32 %v, i32 0 | ret i32 %r"


def build_switch(key, first_case):
    cases = f"[ i32 {first_case}, label %t i32 4, label %t ]"
    return f"switch i32 {key}, label %e {cases} | t: | ret i32 1 | e: | ret i32 2"


SPIN = "br label %l | l: | br i1 %c, label %l, label %e | e: | ret i32 0"
UMAX = "%v = call i32 @llvm.umax.i32(i32 %a, i32 %b)"
NOUNDEF_UMAX = UMAX.replace("call", "call noundef")
RANGE_TEST = "%o = sub i32 %a, 3 | %k = icmp ule i32 %o, 1"
PAIR = "%s = insertvalue {i32, i32} zeroinitializer, i32 %a, 1 | "
SPLIT_PAIR = (
    "%s = insertvalue {{i32, i32}} zeroinitializer, i32 %a, 1 | "
    "%s1 = extractvalue {{i32, i32}} %s, {} | " + build_diamond("i32", "%s1", "0", "ret i32 %p")
)
INVOKE = (
    "%v = invoke i32 @read() to label %{} unwind label %u | n: | ret i32 %v | m: | ret i32 0 | "
    "u: | %l = landingpad {{ ptr, i32 }} | cleanup | resume {{ ptr, i32 }} %l"
)
COUNTER = (
    "br label %l | l: | %i = phi i32 [ 0, %entry ], [ %n, %l ] | "
    "%old = phi i32 [ 0, %entry ], [ %i, %l ] | %n = add i32 %i, 1 | %v = call i32 @read() | "
    "%k = icmp eq i32 %v, 0 | br i1 %k, label %l, label %e | e: | ret i32 {}"
)
DELAYED_READ = (
    "br label %l | l: | %old = phi i32 [ 0, %entry ], [ %v, %l ] | %v = call i32 @read() | "
    "call void @emit(i32 {}) | br i1 %c, label %l, label %e | e: | ret i32 0"
)

CONSTANT_TEST = "trunc (i64 ptrtoint (ptr @cell to i64) to i1)"
CONSTANT_BRANCH = build_branch("%u = add i32 %a, 1").replace("%k", CONSTANT_TEST)
TEST = "%k = icmp ult i32 %a, %b"
REPEATED_TEST = (
    "br i1 %c, label %s, label %j | s: | call void @emit(i32 2) | "
    "%first = icmp ult i32 %a, %b | br i1 %first, label %m, label %j | "
    "m: | call void @emit(i32 0) | br label %j | j: | call void @emit(i32 1) | "
)
STALE_TEST = (
    "br label %l | l: | %v = call i32 @read() | %k = icmp ult i32 %v, %b | "
    "%n = xor i1 %k, true | br i1 %k, label %t, label %e | t: | %w = call i32 @read() | "
    "%j = icmp ult i32 {}, %b | br i1 %j, label %l, label %e | e: | ret i32 0"
)
WIDENED = "%w = select i1 %c, {} | %k = icmp {} i32 %w, 0 | %r = zext i1 %k to i32 | ret i32 %r"
SWAP = (
    "br label %l | l: | %p = phi i32 [ %a, %entry ], [ %q, %l ] | "
    "%q = phi i32 [ %b, %entry ], [ {}, %l ] | call void @emit(i32 %p) | "
    "br i1 %c, label %l, label %e | e: | ret i32 0"
)


def build_nested_branch(condition, inner_condition):
    """Return a body that branches on %k, and where that is true on `inner_condition`."""
    inner = f"br i1 {inner_condition}, label %u, label %v | u: | ret i32 3 | v: | ret i32 4"
    return build_branch(condition, inner)


# Each row has an input, an output that refines it, and outputs that do not.
CASES = {
    "undef": (
        build_integer_diamond("undef", "%a"),
        build_integer_diamond("7", "%a"),
        build_integer_diamond("poison", "%a"),
        build_integer_diamond("%b", "%a"),
        "ret i32 %a",
    ),
    "poison": (build_integer_diamond("poison", "%a"), "ret i32 %a", "ret i32 %b", "ret i32 undef"),
    "constant": (
        build_integer_diamond("1", "2"),
        "%r = select i1 %c, i32 1, i32 2 | ret i32 %r",
        "%r = select i1 %d, i32 1, i32 2 | ret i32 %r",
        "%r = select i1 %c, i32 2, i32 1 | ret i32 %r",
        build_integer_diamond("undef", "2"),
    ),
    "new-branch": (
        "ret i32 0",
        "br i1 true, label %t, label %t | t: | ret i32 0",
        "br i1 %c, label %t, label %t | t: | ret i32 0",
        "br i1 undef, label %t, label %t | t: | ret i32 0",
        "switch i32 %a, label %t [] | t: | ret i32 0",
    ),
    "branch-before-call": (
        "call void @emit(i32 0) | br i1 %c, label %t, label %t | t: | ret i32 0",
        "call void @emit(i32 0) | ret i32 0",
        "br i1 %c, label %t, label %t | t: | call void @emit(i32 0) | ret i32 0",
    ),
    "short-circuit": (
        "br i1 %c, label %m, label %e | m: | br i1 %d, label %t, label %e | "
        "t: | ret i32 1 | e: | ret i32 2",
        build_branch("%k = select i1 %c, i1 %d, i1 false"),
        build_branch("%k = and i1 %c, %d"),
    ),
    "inverted-compare": (
        build_branch("%k = fcmp olt float %x, 1.0"),
        build_branch("%k = fcmp uge float %x, 1.0", "ret i32 2", "ret i32 1"),
        build_branch("%k = fcmp oge float %x, 1.0", "ret i32 2", "ret i32 1"),
        build_branch("%k = fcmp uge float %x, 1.0"),
        build_branch("%k = fcmp nnan olt float %x, 1.0"),
    ),
    "lowered-switch": (
        build_switch("%a", 3),
        build_branch(RANGE_TEST),
        build_branch(RANGE_TEST.replace("ule", "sle")),
        build_branch(RANGE_TEST.replace("sub", "sub nuw")),
        build_branch(RANGE_TEST.replace("ule", "samesign ule")),
    ),
    "raised-switch": (build_branch(RANGE_TEST), build_switch("%a", 3), build_switch("%a", 5)),
    "trivial-compare-of-undef": (
        build_branch("%k = icmp uge i32 %a, 0", if_false="ret i32 1"),
        "ret i32 1",
        "switch i32 %a, label %t [] | t: | ret i32 1",
    ),
    "unreachable": (
        build_branch("%k = xor i1 %c, true", "ret i32 1", "call void @emit(i32 0) | unreachable"),
        build_branch("%k = xor i1 %c, true", "ret i32 1", "call void @emit(i32 0) | ret i32 5"),
        "ret i32 1",
        build_branch("%k = xor i1 %c, true", "unreachable", "call void @emit(i32 0) | ret i32 5"),
    ),
    "endless-input": (SPIN, SPIN.replace("%l", "%m").replace("l:", "m:"), "ret i32 0"),
    "endless-output": (
        "br i1 %c, label %e, label %e | e: | ret i32 0",
        "ret i32 0",
        SPIN,
        "br label %l | l: | br label %l",
    ),
    "unreachable-exit": (
        "br label %l | l: | br i1 %c, label %l, label %e | e: | unreachable",
        "br label %l | l: | br label %l",
        "ret i32 0",
    ),
    "empty-loop": (
        "br label %l | l: | br label %l",
        "br label %l | l: | br i1 false, label %e, label %l | e: | ret i32 0",
        "ret i32 0",
        "unreachable",
    ),
    "volatile": (
        "%v = load volatile i32, ptr @cell | store volatile i32 1, ptr @cell | ret i32 0",
        "load volatile i32, ptr @cell | store volatile i32 1, ptr @cell | ret i32 0",
        "store volatile i32 1, ptr @cell | ret i32 0",
        "%v = load i32, ptr @cell | store volatile i32 1, ptr @cell | ret i32 0",
        "store volatile i32 1, ptr @cell | %v = load volatile i32, ptr @cell | ret i32 0",
    ),
    "load-metadata": (
        "%v = load i32, ptr @cell, !range !1 | ret i32 %v",
        "%w = load i32, ptr @cell, !range !1, !annotation !0 | ret i32 %w".replace(
            "annotation", "amdgpu.uniform"
        ),
        "%v = load i32, ptr @cell, !range !2 | ret i32 %v",
        "%v = load i32, ptr @cell, !range !1, !noundef !0 | ret i32 %v",
    ),
    "freeze": (
        "%v = freeze i32 %a | %r = sub i32 %v, %v | ret i32 %r",
        "%w = freeze i32 %a | %r = sub i32 %w, %w | ret i32 %r",
        "%v = freeze i32 %a | %w = freeze i32 %a | %r = sub i32 %v, %w | ret i32 %r",
    ),
    "new-freeze": (
        build_integer_diamond("undef", "%a"),
        "%v = freeze i32 %a | ret i32 %v",
        "%v = freeze i32 %b | ret i32 %v",
    ),
    "speculated-freeze": (
        build_guarded("%v = freeze i32 %a"),
        build_speculated("%v = freeze i32 %a"),
        "%r = select i1 %c, i32 %a, i32 0 | ret i32 %r",
    ),
    "earlier-iteration": (
        COUNTER.format("%i"),
        COUNTER.format("%i").replace("%old", "%unused"),
        COUNTER.format("%old"),
        COUNTER.format("%n"),
    ),
    "earlier-call": (
        DELAYED_READ.format("%old"),
        DELAYED_READ.format("%old").replace("%v", "%w"),
        DELAYED_READ.format("%v"),
    ),
    "fast-math": (
        build_float_diamond("nnan nsz"),
        build_float_diamond("nsz"),
        build_float_diamond("ninf"),
        build_float_diamond("fast"),
    ),
    "aggregate": (
        PAIR + build_diamond("{i32, i32}", "%s", "zeroinitializer", "")[:-2]
        + "| %r = extractvalue {i32, i32} %p, 1 | ret i32 %r",
        SPLIT_PAIR.format(1),
        SPLIT_PAIR.format(0),
    ),
    "speculated-call": (
        build_guarded(NOUNDEF_UMAX),
        build_speculated(UMAX),
        build_speculated(NOUNDEF_UMAX),
    ),
    "speculated-arithmetic": (
        build_guarded("%v = add nsw i32 %a, %b"),
        build_speculated("%v = add nsw i32 %a, %b"),
        build_speculated("%v = add nsw nuw i32 %a, %b"),
    ),
    "speculated-division": (
        build_guarded("%v = sdiv i32 %a, 7"),
        build_speculated("%v = sdiv i32 %a, 7"),
        "%u = sdiv i32 %a, -1 | " + build_speculated("%v = sdiv i32 %a, 7"),
        "%u = udiv i32 %a, %b | " + build_speculated("%v = sdiv i32 %a, 7"),
        "%u = load i32, ptr @cell | " + build_speculated("%v = sdiv i32 %a, 7"),
    ),
    "constant-expression": (
        CONSTANT_BRANCH,
        build_branch(f"%k = xor i1 {CONSTANT_TEST}, true", "ret i32 2", "ret i32 1"),
        build_branch(f"%k = xor i1 {CONSTANT_TEST}, true"),
        CONSTANT_BRANCH.replace("@cell", "@read"),
        "ret i32 1",
    ),
    "conjunction": (
        build_nested_branch("%k = and i1 %c, %d", "%d"),
        build_branch("%k = and i1 %c, %d", "ret i32 3"),
        build_branch("%k = and i1 %c, %d", "ret i32 4"),
    ),
    "disjunction": (
        build_nested_branch("%k = or i1 %c, %d", "%d"),
        build_nested_branch("%k = or i1 %c, %d", "%d").replace("%k", "%m"),
        build_branch("%k = or i1 %c, %d", "ret i32 3"),
    ),
    "logical-and": (
        build_nested_branch("%k = select i1 %c, i1 false, i1 %d", "%c"),
        build_branch("%k = select i1 %c, i1 false, i1 %d", "ret i32 4"),
        build_branch("%k = select i1 %c, i1 false, i1 %d", "ret i32 3"),
    ),
    "logical-or": (
        build_branch("%k = select i1 %c, i1 true, i1 %d", "ret i32 1", "ret i32 1"),
        "ret i32 1",
        "br i1 %d, label %t, label %t | t: | ret i32 1",
    ),
    "recomputed-test": (
        build_branch(TEST, "%r = zext i1 %k to i32 | ret i32 %r"),
        build_branch(TEST, "%m = icmp ult i32 %a, %b | %r = zext i1 %m to i32 | ret i32 %r"),
        build_branch(TEST, "%m = icmp ult i32 %b, %a | %r = zext i1 %m to i32 | ret i32 %r"),
        build_branch(TEST, "%m = icmp uge i32 %a, %b | %r = zext i1 %m to i32 | ret i32 %r"),
    ),
    "test-of-another-call": (
        STALE_TEST.format("%w"),
        STALE_TEST.format("%w").replace("%n = xor i1 %k, true | ", ""),
        STALE_TEST.format("%v"),
    ),
    "hoisted-test": (
        REPEATED_TEST + build_branch(TEST),
        f"{TEST} | {REPEATED_TEST}" + build_branch("%u = add i32 %a, 1"),
        f"{TEST.replace('ult', 'ule')} | {REPEATED_TEST}" + build_branch("%u = add i32 %a, 1"),
        f"{TEST.replace('ult', 'uge')} | {REPEATED_TEST}" + build_branch("%u = add i32 %a, 1"),
    ),
    "repeated-freeze": (
        build_guarded("%u = freeze i32 %a | %v = sub i32 %u, %u"),
        build_speculated("%u = freeze i32 %a | %w = freeze i32 %u | %v = sub i32 %u, %w"),
        build_speculated("%u = freeze i32 %a | %w = freeze i32 %a | %v = sub i32 %u, %w"),
    ),
    "widened-condition": (
        "%r = zext i1 %c to i32 | ret i32 %r",
        WIDENED.format("i32 1, i32 0", "ne"),
        WIDENED.format("i32 1, i32 0", "eq"),
        WIDENED.format("i32 1, i32 2", "ne"),
        WIDENED.format("i32 %a, i32 0", "ne"),
        WIDENED.format("i32 -1, i32 0", "samesign ugt"),
    ),
    "compare-of-poison": (
        build_branch("%k = icmp eq i32 poison, 0"),
        "%k = icmp eq i32 %a, 0 | ret i32 3",
    ),
    "parallel-phis": (SWAP.format("%p"), SWAP.format("%p").replace("%q", "%r"), SWAP.format("%q")),
    "invoke": (
        INVOKE.format("n"),
        INVOKE.format("n").replace("%l", "%pad"),
        INVOKE.format("m").replace("ret i32 %v", "ret i32 1"),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_a_refinement_is_proved(name):
    before, after = CASES[name][:2]
    assert before != after
    assert validate(before, after).describe() == "proved"


@pytest.mark.parametrize(
    ("name", "index"), [(name, index) for name in CASES for index in range(2, len(CASES[name]))]
)
def test_a_near_miss_is_not_proved(name, index):
    assert not validate(CASES[name][0], CASES[name][index]).is_proved


def test_a_failure_names_both_blocks_and_the_instruction():
    body = "br label %{0} | {0}: | call void @emit(i32 {1}) | ret i32 0"
    result = validate(body.format("old", "%a"), body.format("new", "%b"))
    assert (result.function, result.input_block, result.output_block) == ("f", "old", "new")
    assert result.instruction == "call void @emit(i32 %b)"
    assert result.reason == "an operand may differ from that of 'call void @emit(i32 %a)'"


def test_neighboring_ifs_on_one_predicate_may_be_merged():
    before = (
        "br i1 %c, label %t, label %j | t: | %v = call i32 @read() | br label %j | "
        "j: | %p = phi i32 [ %v, %t ], [ 0, %entry ] | %s = add i32 %a, 1 | "
        "br i1 %c, label %u, label %k | u: | call void @emit(i32 %s) | br label %k | "
        "k: | %r = xor i32 %p, %s | ret i32 %r"
    )
    after = (
        "%s = add i32 %a, 1 | br i1 %c, label %t, label %k | "
        "t: | %v = call i32 @read() | call void @emit(i32 %s) | br label %k | "
        "k: | %p = phi i32 [ %v, %t ], [ 0, %entry ] | %r = xor i32 %p, %s | ret i32 %r"
    )
    assert validate(before, after).is_proved
    assert not validate(before.replace("%c, label %u", "%d, label %u"), after).is_proved


def test_a_long_sequence_of_converted_ifs_needs_no_path_enumeration():
    before, after = ["%p0 = add i32 %a, 0"], ["%p0 = add i32 %a, 0"]
    for n in range(300):
        test = f"%k{n} = icmp ult i32 %p{n}, %b"
        arms = f"%u{n} = mul i32 %p{n}, 3", f"%v{n} = mul i32 %p{n}, %a"
        before += [
            f"{test} | br i1 %k{n}, label %t{n}, label %e{n}",
            f"t{n}: | {arms[0]} | br label %j{n} | e{n}: | {arms[1]} | br label %j{n}",
            f"j{n}: | %p{n + 1} = phi i32 [ %u{n}, %t{n} ], [ %v{n}, %e{n} ]",
        ]
        after += [test, *arms, f"%p{n + 1} = select i1 %k{n}, i32 %u{n}, i32 %v{n}"]
    before, after = (" | ".join([*lines, "ret i32 %p300"]) for lines in (before, after))
    assert validate(before, after).describe() == "proved"
    assert not validate(before, after.replace("%k150, i32 %u", "%k149, i32 %u")).is_proved


def test_the_back_edges_of_two_loops_may_share_a_hub():
    bodies = (
        "outer: | {} | %n = call i32 @read() | br label %inner | inner: | {} | "
        "call void @emit(i32 %j) | %j1 = add i32 %j, 1 | %k = icmp ult i32 %j1, {} | "
        "br i1 %k, label %{}, label %latch | latch: | %i1 = add i32 {}, 1 | "
        "%m = icmp ult i32 %i1, %a | br i1 %m, label %{}, label %e | e: | ret i32 %i1"
    )
    before = "br label %outer | " + bodies.format(
        "%i = phi i32 [ 0, %entry ], [ %i1, %latch ]",
        "%j = phi i32 [ %i, %outer ], [ %j1, %inner ]",
        *("%n", "inner", "%i", "outer"),
    )
    hub = (
        "br label %hub | hub: | "
        "%flag = phi i1 [ true, %entry ], [ false, %inner ], [ true, %latch ] | "
        "%i = phi i32 [ 0, %entry ], [ %i, %inner ], [ %i1, %latch ] | "
        "%hj = phi i32 [ poison, %entry ], [ %j1, %inner ], [ poison, %latch ] | "
        "%hn = phi i32 [ poison, %entry ], [ %n2, %inner ], [ poison, %latch ] | "
        "br i1 %flag, label %outer, label %inner | "
    )
    phis = (
        "%j = phi i32 [ %i, %outer ], [ %hj, %hub ] | %n2 = phi i32 [ %n, %outer ], [ %hn, %hub ]"
    )
    after = hub + bodies.format("", phis, "%n2", "hub", "%i", "hub")
    assert validate(before, after).describe() == "proved"
    (result,) = validate_translation(build_module(before), structurize(build_module(after)))
    assert result.describe() == "proved"
    assert not validate(before, after.replace("[ false, %inner", "[ true, %inner")).is_proved


def test_a_guard_that_equals_the_next_compare_needs_only_the_first_attempt(monkeypatch):
    monkeypatch.setattr(validator, "_ATTEMPTS", validator._ATTEMPTS[:1])
    blocks = (
        "t: | %is4 = icmp eq i32 %a, 4 | %v = zext i1 %is4 to i32 | call void @emit(i32 %v) | "
        "ret i32 1 | e: | ret i32 2"
    )
    before = f"switch i32 %a, label %e [ i32 3, label %t i32 4, label %t ] | {blocks}"
    after = (
        "%g3 = icmp eq i32 %a, 3 | %g4 = icmp eq i32 %a, 4 | %k = or i1 %g3, %g4 | "
        f"br i1 %k, label %t, label %e | {blocks}"
    )
    assert validate(before, after).describe() == "proved"
    assert not validate(before, after.replace("%g4 = icmp eq", "%g4 = icmp ne")).is_proved


def test_a_guard_that_is_tested_after_a_join_needs_only_the_first_attempt(monkeypatch):
    monkeypatch.setattr(validator, "_ATTEMPTS", validator._ATTEMPTS[:1])
    before = (
        "switch i32 %a, label %m [ i32 0, label %j ] | m: | br label %j | "
        "j: | %p = phi i32 [ 1, %entry ], [ %b, %m ] | call void @emit(i32 %p) | ret i32 0"
    )
    after = (
        "%g = icmp eq i32 %a, 0 | br i1 %g, label %t, label %f | t: | br label %f | "
        "f: | %q = phi i32 [ 1, %t ], [ %b, %entry ] | br i1 %g, label %j, label %m | "
        "m: | br label %j | "
        "j: | %p = phi i32 [ 1, %f ], [ %q, %m ] | call void @emit(i32 %p) | ret i32 0"
    )
    assert validate(before, after).describe() == "proved"
    assert not validate(before, after.replace("[ 1, %f ]", "[ %b, %f ]")).is_proved


def test_the_step_limit_ends_a_proof(monkeypatch):
    monkeypatch.setattr(validator, "_BASE_STEP_LIMIT", 10)
    monkeypatch.setattr(validator, "_STEPS_PER_INSTRUCTION", 0)
    result = validate(*CASES["earlier-iteration"][:2])
    assert (result.is_proved, result.reason) == (False, "the limit of 10 steps was reached")


def test_a_deep_expression_is_not_proved_and_does_not_overflow_the_stack():
    chain = " | ".join(f"%v{n + 1} = mul i32 %v{n}, %b" for n in range(3000))
    body = f"%v0 = add i32 %a, 1 | {chain} | ret i32 %v3000"
    assert "instructions deep" in validate("ret i32 0", body).reason
