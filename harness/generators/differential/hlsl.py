"""HLSL shaders of arrays, structs, copy and fill loops, groupshared memory, vectors and bit tricks.

They are written so that clang's optimizer finds its idioms in them: `memset`, `memcpy`, `memmove`,
pointer selects, and intrinsics on narrow or wide integers. Every variable is initialized and every
index is in range. Arithmetic is unsigned, and floats hold small integers, so that HLSL's fast-math
flags cannot change a result.
"""

import random
import re

from harness.drivers import spirv
from harness.generators.differential.integers import choose_integer
from harness.generators.differential.shader import (
    I32,
    LANE_COUNT,
    Operand,
    Probe,
    Shader,
    SlotTable,
)

STATEMENT_COUNT = 8
_INPUTS = "x", "y", "z", "w"
_HEADER = """typedef vector<int, 4> int4;
typedef vector<bool, 4> bool4;
typedef unsigned long uint64_t;
[[vk::binding(0)]] RWStructuredBuffer<uint> Words;
struct Inner { uint key; uint2 pair; };
struct Record { FIELDS };
static const uint table[8] = { TABLE };
static uint counters[4] = { 3, 1, 4, 1 };
groupshared uint tile[64];
groupshared uint3 cells[64];
void swap(inout uint left, inout uint right) { uint old = left; left = right; right = old; }
uint sum_from(uint values[SIZE], uint start) {
  uint sum = 0;
  for (uint i = start; i < SIZE; i++) sum = sum * 3 + values[i];
  return sum;
}
Record make_record(uint seed) {
  Record record;
  record.id = seed;
  record.position = float3(seed & 15, seed >> 4 & 15, 2);
  for (uint i = 0; i < 3; i++) record.items[i] = seed * (i + 2);
  record.inner.key = ~seed;
  record.inner.pair = uint2(seed >> 3, seed << 3);
  record.is_set = seed & 1;
  return record;
}
uint hash_record(Record record) {
  uint position = (uint)(record.position.x + 16 * record.position.y + 256 * record.position.z);
  uint items = record.items[0] ^ record.items[1] * 3 ^ record.items[2] * 5;
  uint inner = record.inner.key + record.inner.pair.x * 7 + record.inner.pair.y * 11;
  return record.id * 31 + position * 17 + items + inner * 13 + record.is_set;
}
"""
_FIELDS = "uint id;", "float3 position;", "uint items[3];", "Inner inner;", "bool is_set;"
_PROLOGUE = """  uint a[SIZE], b[SIZE], grid[3][4];
  for (uint i = 0; i < SIZE; i++) { a[i] = x + i * 77; b[i] = y ^ i; }
  for (uint i = 0; i < 12; i++) grid[i / 4][i % 4] = z + i;
  Record records[3];
  for (uint i = 0; i < 3; i++) records[i] = make_record(w + i);
  uint4 v = uint4(x, y, z, w);
"""

# In a template, each $E is a new expression, $I an index into `a` or `b`, $C a condition, and $K a
# constant from 1 to 31. $A and $B are `a` and `b` in either order. A statement sets `r`.
_HASH_A = " r = sum_from($A, 0);"
_HASH_RECORDS = " for (uint i = 0; i < 3; i++) r = r * 5 + hash_record(records[i]);"
_ARRAY_STATEMENTS = (
    "for (uint i = $I, end = $I; i < end; i++) $A[i] = 0;" + _HASH_A,
    "for (uint i = $I; i < SIZE; i++) $A[i] = 0xffffffff;" + _HASH_A,
    "uint fill = $E; for (uint i = 0, end = $I; i <= end; i++) $A[i] = fill;" + _HASH_A,
    "for (uint i = $I, end = $I; i < end; i++) $A[i] = $B[i];" + _HASH_A,
    "uint start = $I; for (uint i = start; i < SIZE; i++) $A[i - start] = $B[i];" + _HASH_A,
    "for (uint i = 0, end = $I; i < end; i++) $A[i] = $A[i + 1];" + _HASH_A,
    "for (uint i = SIZE - 1, end = $I; i > end; i--) $A[i] = $A[i - 1];" + _HASH_A,
    "for (uint i = 0, end = $E % 4; i < end; i++) $A[i + 1] = table[i + 2];" + _HASH_A,
    "$A = $B; $B[$I] = $E; r = $A[$I] + $B[$I];",
    "uint first = $I, second = $I; if (first != second) swap($A[first], $A[second]);" + _HASH_A,
    "if ($C) $A[$I] = $E; else $B[$I] = $E; r = sum_from($A, $I) ^ sum_from($B, 0);",
    "r = $C ? $A[$I] : $B[$I];",
    "r = $C ? table[$E % 8] : counters[$E % 4];",
    "counters[$E % 4] += $E; r = counters[$E % 4];",
    "uint zeros[5] = { 0, 0, 0, 0, 0 }; zeros[$E % 5] = $E; r = zeros[$E % 5] + zeros[4];",
    "uint primes[4] = { 2, 3, 5, 7 }; primes[$E % 4] *= $E; r = primes[$E % 4] + primes[1];",
    "bool seen[6] = { 0, 0, 1, 0, 0, 0 }; seen[$E % 6] = $C; r = seen[$E % 6] + 2 * seen[2];",
    "for (uint i = 1; i < SIZE; i++) for (uint j = i; j > 0 && $A[j - 1] > $A[j]; j--)"
    " swap($A[j - 1], $A[j]);" + _HASH_A,
    "uint key = $E & 3; while (r < SIZE && ($A[r] & 3) != key) r++;",
    "uint row = $E % 3; for (uint i = $E % 4; i < 4; i++) grid[row][i] = 0;"
    " for (uint i = 0; i < 12; i++) r = r * 3 + grid[i / 4][i % 4];",
    "grid[$E % 3] = grid[$E % 3]; grid[$E % 3][$E % 4] = $E; r = grid[$E % 3][$E % 4];",
)
_STRUCT_STATEMENTS = (
    "Record copy = records[$E % 3]; copy.id = $E; records[$E % 3] = copy;" + _HASH_RECORDS,
    "records[$E % 3].inner = records[$E % 3].inner;" + _HASH_RECORDS,
    "records[$E % 3].items[$E % 3] = $E;" + _HASH_RECORDS,
    "records[$E % 3].position = float3($E & 7, 1, $E & 3);" + _HASH_RECORDS,
    "records[$E % 3].inner.pair.y = $E; records[$E % 3].is_set = $C;" + _HASH_RECORDS,
    "records[$E % 3].items = records[$E % 3].items;" + _HASH_RECORDS,
    "Record chosen; if ($C) chosen = records[$E % 3]; else chosen = make_record($E);"
    " r = hash_record(chosen);",
    "for (uint i = 0, end = $E % 3; i < end; i++) records[i] = records[i + 1];" + _HASH_RECORDS,
    "for (uint i = $E % 3; i < 3; i++) records[i].inner = (Inner)0;" + _HASH_RECORDS,
    "r = records[$E % 3].position[$E % 3];",
)
_BARRIER = " GroupMemoryBarrierWithGroupSync(); "
_GROUPSHARED_STATEMENTS = (
    f"tile[lane] = $E;{_BARRIER}r = tile[$E % 64] + tile[63 - lane];{_BARRIER}",
    f"cells[lane] = v.zyx;{_BARRIER}uint3 cell = cells[$E % 64];"
    f" r = cell.x + cell.y * 3 + cell.z + cells[$E % 64][$E % 3];{_BARRIER}",
    f"tile[lane] = $E;{_BARRIER}for (uint i = 0, start = $E % 50, end = $I; i < end; i++)"
    f" $A[i] = tile[start + i];{_BARRIER}" + _HASH_A,
    f"tile[lane] = $E;{_BARRIER}if (lane == 0) for (uint i = $E % 32; i < 40; i++) tile[i] = 0;"
    f"{_BARRIER}r = tile[lane];{_BARRIER}",
    f"tile[lane] = $E; for (uint step = 32; step; step /= 2) {{{_BARRIER}"
    f"if (lane < step) tile[lane] += tile[lane + step]; }}{_BARRIER}r = tile[0];{_BARRIER}",
)
_VECTOR_STATEMENTS = (
    "v = v.wzyx * uint4($E, 3, $E, 5) + v.yyxz; r = v[$E % 4];",
    "v[$E % 4] = $E; r = v.x + v.y * 3 + v.z * 5 + v.w * 7;",
    "uint4 q = (v & 255) / ($K + 1); r = q.x ^ q.y << 8 ^ q.z << 16 ^ q.w << 24;",
    "uint4 q = (v >> uint4(0, 8, 16, $K) & 65535) % ($K + 2); r = q.x + q.y * q.z + q.w;",
    "int4 q = (int4)v >> $K; bool4 is_less = q < (int4)v.yzwx;"
    " q = __builtin_hlsl_select(is_less, q, (int4)v.wxyz); r = q.x ^ q.y ^ q.w;",
    "uint4 q = v > v.yzwx; r = q.x | q.y << 1 | q.z << 2 | q.w << 3;",
    "uint3 rows[3] = { v.xyz, v.yzw, v.zwx }; rows[$E % 3].zx = uint2($E, $E);"
    " uint3 q = rows[$E % 3]; r = q.x + q.y * 3 + q.z * 5;",
    "float4 q = (float4)(v & 63) * 2 + float4(1, 2, 3, $E & 7); r = dot(q.xy, q.zw);",
    "uint4 q = __builtin_elementwise_min(v, v.wxyz) + __builtin_elementwise_popcount(v);"
    " r = q.x ^ q.y ^ q.z ^ q.w;",
)
_BIT_STATEMENTS = (
    "uint n = $E; for (uint i = 0; i < $K; i++) r = r << 1 | (n >> i & 1);",
    "for (uint n = $E; n; n &= n - 1) r++;",
    "for (uint n = $E; n; n >>= 1) r++;",
    "uint n = $E; r = n << 24 | (n & 0xff00) << 8 | (n >> 8 & 0xff00) | n >> 24;",
    "uint n = $E; r = (n & 255) << 8 | (n >> 8 & 255);",
    "uint n = $E, s = $E & 31; r = n << s | n >> (32 - s & 31);",
    "uint n = $E, sum = n + $E; r = sum < n ? 0xffffffff : sum;",
    "uint n = $E, m = $E; r = n > m ? n - m : 0;",
    "uint n = $E, m = $E; r = n != 0 && n * m / n != m;",
    "int n = (int)($E << 24) >> 24, m = (int)($E << 24) >> 24, sum = n + m;"
    " r = sum > 127 ? 127 : sum < -128 ? -128 : sum;",
    "int n = $E, m = $E; r = n < m ? -1 : n > m;",
    "int n = (int)$E >> 1; r = n < 0 ? -n : n;",
    "int n = $E, m = ($E & 255) + 2; r = (uint)(n / m) + (uint)(n % -m);",
    "uint n = $E; r = (n & n - 1) == 0;",
    "for (uint i = 0, end = $E & 63; i < end; i++) r += i * i;",
    "switch ($E % 7) { case 0: r = 9; break; case 1: r = 200; break; case 2: r = 41; break;"
    " case 4: r = 77; break; case 5: r = 3; break; default: r = $K; }",
)
_WIDE_STATEMENTS = (
    "r = (uint64_t)$E * $E >> 32;",
    "uint64_t n = (uint64_t)$E << 32 | $E; r = (n & n - 1) == 0;",
    "uint64_t n = (uint64_t)$E << 32 | $E; r = n >> ($E & 63) ^ n / ($E | 1);",
    "uint64_t n[2] = { $E, (uint64_t)$E << $K }; n[$E % 2] *= $E; r = n[$E % 2] >> 16;",
)
_EXPRESSIONS = (
    *("($E + $E)", "($E - $E)", "($E * $E)", "($E ^ $E)", "($E >> $K)", "($E << $K)"),
    *("($E & 255)", "($E & 65535)", "($E / ($E | 1))", "($C ? $E : $E)", "table[$E % 8]"),
)
_CONDITIONS = "($E < $E)", "((int)$E < (int)$E)", "(($E & 1) != 0)", "($E % 3 == 0)"


def generate_shader(seed):
    """Return the `Shader` for `seed`: the source for `seed // 4`, at `-O<seed % 4>`."""
    rng = random.Random(f"hlsl {seed // 4}")
    table, size = SlotTable(rng), rng.choice((5, 6, 8, 8, 11))
    operands = tuple(
        Operand(I32, [[choose_integer(rng, 32)] for _ in range(LANE_COUNT)]) for _ in _INPUTS
    )
    lines = [
        f"  uint {name} = Words[lane + {table.add_field(I32, operand.lanes).slot * LANE_COUNT}];"
        for name, operand in zip(_INPUTS, operands, strict=True)
    ]
    lines.append(_PROLOGUE)
    groups = (
        *(_ARRAY_STATEMENTS, _STRUCT_STATEMENTS, _GROUPSHARED_STATEMENTS),
        *(_VECTOR_STATEMENTS, _BIT_STATEMENTS, _WIDE_STATEMENTS),
    )
    probes = []
    for templates in rng.choices(groups, (14, 6, 3, 5, 9, 1), k=STATEMENT_COUNT):
        statement = _expand_template(rng, rng.choice(templates)).replace("SIZE", str(size))
        field = table.add_field(I32)
        probes.append(Probe(statement, operands, field))
        lines.append(
            f"  {{ uint r = 0; {statement} Words[lane + {field.slot * LANE_COUNT}] = r; }}"
        )
    header = _HEADER.replace("FIELDS", " ".join(rng.sample(_FIELDS, len(_FIELDS))))
    header = header.replace("TABLE", ", ".join(f"{rng.getrandbits(32)}u" for _ in range(8)))
    signature = f"[numthreads({LANE_COUNT}, 1, 1)] void main(uint lane : SV_GroupIndex) {{"
    source = "\n".join([header, signature, *lines, "}\n"]).replace("SIZE", str(size))
    return Shader(spirv.compile_hlsl(source, seed % 4), table.words, probes, 1, source)


def _expand_template(rng, template, depth=0):
    arrays = dict(zip("AB", rng.sample("ab", 2), strict=True))

    def expand_placeholder(match):
        match match[1]:
            case "E" if depth > 1 or rng.random() < 0.7:
                return rng.choice(_INPUTS)
            case "E":
                return _expand_template(rng, rng.choice(_EXPRESSIONS), depth + 1)
            case "C":
                return _expand_template(rng, rng.choice(_CONDITIONS), depth + 1)
            case "I":
                return _expand_template(rng, "($E % SIZE)", depth)
            case "K":
                return str(rng.randint(1, 31))
            case name:
                return arrays[name]

    return re.sub(r"\$(\w)", expand_placeholder, template)
