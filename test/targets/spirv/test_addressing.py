"""Byte offsets, pointer phis, casts and copies of memory become typed accesses."""

import random

import pytest

from harness.drivers.tools import scaled

RECORD = "%record = type { i32, [3 x float], { float, <2 x i32> }, [2 x [2 x i32]] }"
# Each type's size in words, and the words that are padding.
TYPES = {
    "[12 x i32]": (12, []),
    "[3 x [4 x float]]": (12, []),
    "[3 x <3 x i32>]": (12, [3, 7, 11]),
    "%record": (12, [5]),
    "[2 x <{ [3 x i32], [3 x i32] }>]": (12, []),
}


def generate_word_pointer(rng, name, base, words):
    """Return lines that point `name` at one of `words`, by a constant, an index or both."""
    first_index = rng.choice(words)
    stride = rng.choice([n for n in (1, 2, 3, 4, 6) if first_index + n in words] + [0])
    return [
        f"{name}.bit = lshr i32 {rng.choice(('%a', '%b'))}, {rng.randrange(4)}",
        f"{name}.0 = and i32 {name}.bit, 1",
        f"{name}.1 = zext i32 {name}.0 to i64",
        f"{name}.2 = getelementptr [{stride} x i32], ptr {base}, i64 {name}.1"
        if stride
        else f"{name}.2 = getelementptr i8, ptr {base}, i64 0",
        f"{name} = getelementptr i8, ptr {name}.2, i64 {4 * first_index}",
    ]


def generate_body(rng):
    """Return a body that fills two variables, writes through a pointer to either, and reads
    both."""
    types = rng.sample(sorted(TYPES), 2)
    words = [[n for n in range(TYPES[t][0]) if n not in TYPES[t][1]] for t in types]
    lines = ["entry:", *(f"%v{n} = alloca {type_}" for n, type_ in enumerate(types))]
    for n in (0, 1):
        lines.append(f"call void @llvm.memset(ptr %v{n}, i8 {0x41 + n}, i64 48, i1 false)")
    for step in range(4):
        for n in (0, 1):
            lines += generate_word_pointer(rng, f"%p{step}.v{n}", f"%v{n}", words[n])
        lines += [
            f"%c{step} = icmp ult i32 %a, {rng.choice(('%b', 5, 1000))}",
            f"%p{step} = select i1 %c{step}, ptr %p{step}.v0, ptr %p{step}.v1",
            f"%old{step} = load i32, ptr %p{step}",
            f"%new{step} = sub i32 %old{step}, {step + 1}",
            f"store i32 %new{step}, ptr %p{step}",
        ]
    for n in (0, 1):
        for word in words[n]:
            lines += [
                f"%q{n}.{word} = getelementptr i32, ptr %v{n}, i64 {word}",
                f"%w{n}.{word} = load i32, ptr %q{n}.{word}",
                f"call void @emit(i32 %w{n}.{word})",
            ]
    return "\n".join([*lines, "  ret i32 0"])


@pytest.mark.parametrize("first_index", range(0, scaled(8, 200), 8))
def test_random_pointers(run_bodies, first_index):
    run_bodies(
        {seed: generate_body(random.Random(seed)) for seed in range(first_index, first_index + 8)},
        RECORD,
    )


def append_indexed_read(body, words=8):
    """Return `body`, followed by a load from %array at an index that depends on the input."""
    return f"""entry:
  %array = alloca [{words} x i32]
  call void @llvm.memset(ptr %array, i8 1, i64 {4 * words}, i1 false)
  %count = and i32 %b, 3
  {body}
  %index = urem i32 %a, {words}
  %element = getelementptr i32, ptr %array, i32 %index
  %r = load i32, ptr %element
  ret i32 %r"""


def test_phis_casts_and_copies(run_bodies):
    table = "@table = private constant [4 x i32] [i32 5, i32 6, i32 7, i32 8]"
    second = "getelementptr (i8, ptr @table, i64 4)"
    pointer_loop = """br label %loop
loop:
  %p = phi ptr [ %array, %entry ], [ %next, %loop ]
  %i = phi i32 [ 0, %entry ], [ %i.next, %loop ]
  store i32 %i, ptr %p
  %next = getelementptr i8, ptr %p, i64 8
  %i.next = add i32 %i, 1
  %more = icmp ult i32 %i, %count
  br i1 %more, label %loop, label %done
done:"""
    inner = "%p = getelementptr i32, ptr %array, i32 %count\n"
    bodies = {
        "a pointer induction variable": append_indexed_read(pointer_loop),
        "a wide store": append_indexed_read(f"{inner}store i64 4294967299, ptr %p"),
        "a vector store": append_indexed_read(
            f"{inner}store <2 x float> <float 1.0, float 2.0>, ptr %p"
        ),
        "a wide load": append_indexed_read(
            f"{inner}%x = load i64, ptr {second}\nstore i64 %x, ptr %p"
        ),
        "a struct": append_indexed_read(
            f"{inner}%x = load {{i32, i32}}, ptr {second}\nstore {{i32, i32}} %x, ptr %p"
        ),
        "a copy": append_indexed_read(
            f"{inner}call void @llvm.memcpy(ptr %p, ptr {second}, i64 12, i1 0)"
        ),
        "a long fill": append_indexed_read("", words=100),
        "a fill of unknown length": append_indexed_read(
            f"{inner}%n = mul i32 %count, 4\n%byte = trunc i32 %b to i8\n"
            "call void @llvm.memset(ptr %p, i8 %byte, i32 %n, i1 false)"
        ),
    }
    run_bodies(bodies, table)
