"""The corpus benchmark's computations, on a kernel that the test creates."""

import pytest

from bench import corpus, kernels
from harness.drivers import libraries
from harness.drivers.tools import require_tool
from llvm_structurize import StructurizeError

SOURCE = """
kernel void search(global int *keys, global int *table, int size) {
    int id = get_global_id(0), key = keys[id];
    for (int i = 0; i < size; i++) {
        if (table[i] == key) { keys[id] = i; return; }
        if (table[i] > key) break;
    }
    keys[id] = -1;
}
"""


@pytest.mark.parametrize("cpu", kernels.CPUS)
def test_kernel_is_measured_and_cached(cpu, tmp_path, monkeypatch):
    require_tool("clang-22"), require_tool("llc-22"), libraries.require_library("ocml")
    monkeypatch.setattr(kernels, "CACHE", tmp_path / "cache")
    (tmp_path / "search.cl").write_text(SOURCE)
    kernel = kernels.Kernel(kernels.Source("local", "", "", ""), tmp_path / "search.cl")
    results = corpus.measure_kernel(kernel, cpu, ["structurizecfg"])
    [result] = results
    assert (result.name, result.control) == ("local/search: search", result.llc)
    assert min(result.branches, *result.ours._replace(scratch=1)) > 0
    monkeypatch.setenv("PATH", "")
    assert corpus.measure_kernel(kernel, cpu, ["structurizecfg"]) == results
    with pytest.raises(StructurizeError, match="not in Flow form"):
        corpus.measure_kernel(kernel, cpu, ["mergereturn"])


def test_count_masks_counts_only_branches_and_lane_masks():
    counted = ["s_cbranch_execz .L1", "s_and_saveexec_b64 s[0:1], vcc", "s_mov_b64 s[0:1], -1"]
    counted += ["s_or_b64 exec, exec, s[0:1]", "s_branch .L2", "s_mov_b64 s[0:1], exec"]
    others = ["s_and_b32 s0, s0, 7", "s_mov_b64 s[0:1], 0x80", "v_or_b32_e32 v0, 1, v0"]
    assert corpus.count_masks("".join(f"\t{line}\n" for line in counted + others), 64) == 6


def test_summary_metrics():
    def create_result(branches, llc, ours):
        return corpus.Result(
            "", branches, corpus.CodeMetrics(*llc), None, corpus.CodeMetrics(*ours)
        )

    results = [
        create_result(30, (100, 8, 8, 0, 8, 30), (25, 8, 8, 0, 7, 10)),
        create_result(29, (100, 8, 8, 0, 8, 10), (400, 8, 8, 0, 8, 10)),
    ]
    metrics = corpus.summarize_results(results, "ours", "llc")
    assert metrics["bytes, all 2 functions"] == "1.000"
    assert metrics["bytes, the 1 with 30 branches or more"] == "0.250"
    assert metrics["bytes, worst function"] == "4.000"
    assert metrics["branch and lane-mask instructions, summed"] == "0.500"
    assert metrics["kernels that lose occupancy"] == 1
    results = [each._replace(name="first/k") for each in results] + [results[1]]
    assert list(corpus.summarize_sources(results)) == [
        ["first", 2, "0.577 (1.000)", "1.000 (4.000)", "1.000 (1.000)", 1, 0],
        ["", 1, "1.000 (1.000)", "4.000 (4.000)", "1.000 (1.000)", 0, 0],
    ]
