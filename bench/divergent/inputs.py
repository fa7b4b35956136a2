"""The input buffer and the argument `n` of each kernel, generated from a seed."""

import json
import random
import struct
from typing import NamedTuple

LANE_COUNT = 64


class Launch(NamedTuple):
    words: list
    """The buffer `in`."""
    n: int


def create_launch(kernel_name, seed):
    """Return the `Launch` of the kernel `kernel_name` for `seed`."""
    generate, n = _GENERATORS[kernel_name]
    return Launch(generate(random.Random(f"{kernel_name} {seed}"), n), n)


def _hash(value):
    for _ in range(2):
        value = (value ^ value >> 16) * 0x45D9F3B % 2**32
    return value ^ value >> 16


def _encode_floats(values):
    return list(struct.unpack(f"{len(values)}I", struct.pack(f"{len(values)}f", *values)))


def _encode_lines(lines, length):
    """Return the words of `lines`, each truncated or padded with newlines to `length` bytes."""
    text = b"".join(line.encode()[:length].ljust(length, b"\n") for line in lines)
    return list(struct.unpack(f"{len(text) // 4}I", text))


def _generate_seed(rng, n):
    return [rng.getrandbits(32)]


def _generate_keys(rng, n):
    return [rng.getrandbits(32) for _ in range(LANE_COUNT * max(n, 16))]


def _generate_sorted_lists(rng, n):
    return [key for _ in range(2 * LANE_COUNT) for key in sorted(rng.sample(range(2 * n), n))]


def _generate_sorted_keys(rng, n):
    return sorted(rng.sample(range(8, 500), 256))


def _generate_bvh(rng, n):
    """Return nodes (x0, y0, x1, y1, first, count), and then the centers of `n` circles."""
    nodes, centers = [None], []
    worklist = [(0, [(rng.random(), rng.random()) for _ in range(n)], 0)]
    for index, points, axis in worklist:
        xs, ys = zip(*points, strict=True)
        box = _encode_floats([min(xs) - 0.01, min(ys) - 0.01, max(xs) + 0.01, max(ys) + 0.01])
        if len(points) <= 4:
            nodes[index] = [*box, 6 * 2 * n + len(centers), len(points)]
            centers += [coordinate for point in points for coordinate in point]
            continue
        points = sorted(points, key=lambda point: point[axis])
        split = rng.randint(len(points) // 3, 2 * len(points) // 3)
        nodes[index] = [*box, len(nodes), 0]
        for half in points[:split], points[split:]:
            worklist.append((len(nodes), half, 1 - axis))
            nodes.append(None)
    words = [word for node in nodes for word in node]
    return words + [0] * (6 * 2 * n - len(words)) + _encode_floats(centers)


def _generate_search_tree(rng, n):
    """Return nodes (key, left, right, value). Node 0 is null, and node 1 is the root."""
    nodes = [[0, 0, 0, 0]]
    for key in rng.sample(range(1024), 500):
        index = 1
        while len(nodes) > 1 and index:
            parent, side = nodes[index], 1 if key < nodes[index][0] else 2
            index = parent[side]
            parent[side] = index or len(nodes)
        nodes.append([key, 0, 0, rng.getrandbits(16)])
    return [word for node in nodes for word in node]


def _generate_sparse_matrix(rng, n):
    """Return `n` + 1 row offsets, a vector of `n`, and entries (value, offset in the vector)."""
    offsets, entries = [], []
    for _ in range(n + 1):
        offsets.append(2 * n + 1 + len(entries))
        for _ in range(int(rng.expovariate(1 / 6))):
            entries += [*_encode_floats([rng.random()]), n + 1 + rng.randrange(n)]
    return offsets + _encode_floats([rng.random() for _ in range(n)]) + entries


def _fill_table(rng, keys, list_slots):
    """Return 1,024 slots (key, value), with each of `keys` in the first free one of its slots."""
    words = [0] * 2048
    for key in keys:
        for slot in list_slots(key):
            if not words[2 * slot]:
                words[2 * slot : 2 * slot + 2] = key, 1 + rng.getrandbits(16)
                break
    return words


def _generate_probing_table(rng, n):
    keys = rng.sample(range(1, 1501), 700)
    return _fill_table(rng, keys, lambda key: ((_hash(key) + i) % 1024 for i in range(1024)))


def _generate_cuckoo_table(rng, n):
    keys = rng.sample(range(1, 901), 700)
    return _fill_table(rng, keys, lambda key: (_hash(key + i * 7919) % 1024 for i in range(3)))


def _generate_strings(rng, n):
    """Return `n` records (offset, length in bytes), and then the text."""
    records = [(2 * n + rng.randrange(512), int(rng.expovariate(1 / 14)) % 200) for _ in range(n)]
    return [word for record in records for word in record] + _generate_keys(rng, 16)


def _generate_number_lines(rng, n):
    def generate_line():
        fields = [rng.randint(-999, 9999) for _ in range(rng.randint(4, 12))]
        return "".join(f"{field},{rng.choice(['', ' '])}" for field in fields)

    return _encode_lines([generate_line() for _ in range(LANE_COUNT)], n)


def _generate_utf8_lines(rng, n):
    characters, weights = "a\xe9\u4e2d\U0001f600", [80, 12, 7, 1]
    lines = ["".join(rng.choices(characters, weights, k=n)) for _ in range(LANE_COUNT)]
    return _encode_lines(lines, n)


def _generate_json_lines(rng, n):
    def generate_record():
        text = rng.choice(["ok", "a longer name", 'a "quote"'])
        return {"id": rng.randrange(10 ** rng.randint(1, 6)), text: [rng.randrange(99), [text]]}

    lines = [json.dumps([generate_record(), generate_record()]) for _ in range(LANE_COUNT)]
    return _encode_lines(lines, n)


def _generate_trie(rng, n):
    """Return nodes (left, right, route). Node 0 is the root, and a route of ~0 rejects."""
    nodes = [[0, 0, 0]]
    for _ in range(300):
        index = 0
        for _ in range(rng.randint(3, 16)):
            parent, side = nodes[index], rng.getrandbits(1)
            if not parent[side]:
                parent[side] = len(nodes)
                nodes.append([0, 0, 0])
            index = parent[side]
        nodes[index][2] = 2**32 - 1 if rng.random() < 0.05 else 1 + rng.getrandbits(8)
    return [word for node in nodes for word in node]


def _generate_forest(rng, n):
    """Return the parent of each of 512 nodes: a lower node, or itself for a root."""
    return [
        node if node < 2 or rng.random() < 0.02 else rng.randrange(node // 2, node)
        for node in range(512)
    ]


def _generate_varints(rng, n):
    data = []
    while len(data) < LANE_COUNT * n:
        (length,) = rng.choices([1, 2, 3, 5, 7], [60, 25, 10, 4, 1])
        data += [128 + rng.getrandbits(7) for _ in range(length - 1)] + [rng.getrandbits(7)]
    return list(struct.unpack_from(f"{LANE_COUNT * n // 4}I", bytes(data)))


def _generate_pattern_and_lines(rng, n):
    """Return a pattern, padded with zeros to 8 bytes, and then a line for each lane."""
    lines = ["".join(rng.choices("ACGT", k=rng.randint(n // 2, n))) for _ in range(LANE_COUNT)]
    return _encode_lines(["GA?T\0\0\0\0"], 8) + _encode_lines(lines, n)


_GENERATORS = {
    "traverse_bvh": (_generate_bvh, 200),
    "search_tree": (_generate_search_tree, 8),
    "multiply_sparse": (_generate_sparse_matrix, 512),
    "probe_table": (_generate_probing_table, 8),
    "hash_strings": (_generate_strings, 512),
    "sort_bitonic": (_generate_keys, 32),
    "sort_by_insertion": (_generate_keys, 16),
    "intersect_lists": (_generate_sorted_lists, 32),
    "parse_numbers": (_generate_number_lines, 64),
    "decode_utf8": (_generate_utf8_lines, 48),
    "sample_gamma": (_generate_seed, 16),
    "transport_photons": (_generate_seed, 16),
    "tally_histories": (_generate_seed, 12),
    "iterate_mandelbrot": (_generate_seed, 512),
    "traverse_grid": (_generate_keys, 8),
    "march_rays": (_generate_seed, 768),
    "probe_cuckoo": (_generate_cuckoo_table, 16),
    "select_smallest": (_generate_keys, 48),
    "scan_json": (_generate_json_lines, 64),
    "sample_distribution": (_generate_sorted_keys, 12),
    "walk_on_spheres": (_generate_seed, 16),
    "match_prefixes": (_generate_trie, 12),
    "find_common_ancestors": (_generate_forest, 8),
    "insert_keys": (_generate_keys, 32),
    "select_median": (_generate_keys, 21),
    "decode_varints": (_generate_varints, 48),
    "count_matches": (_generate_pattern_and_lines, 64),
    "sample_lobes": (_generate_seed, 16),
    "price_barrier_option": (_generate_seed, 16),
    "simulate_epidemics": (_generate_seed, 16),
}
"""The generator of each kernel's input, and its `n`."""
