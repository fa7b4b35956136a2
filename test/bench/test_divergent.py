"""The divergent kernels compute in the interpreter what they do on the CPU, with every pipeline."""

import pytest

from bench import divergent, kernels
from harness.drivers import llc
from harness.drivers.tools import scaled
from harness.oracles import gcn

CONFIGURATIONS = [(name, cpu) for name in divergent.SETS for cpu in llc.CPUS]


@pytest.mark.parametrize(("set_name", "cpu"), scaled([("held-out", "gfx90a")], CONFIGURATIONS))
def test_kernels_are_correct_and_issue_no_more_than_llc(set_name, cpu, tmp_path, monkeypatch):
    monkeypatch.setattr(kernels, "CACHE", tmp_path)
    launch_count = scaled(1, divergent.LAUNCH_COUNT)
    measurements = divergent.measure_set(set_name, cpu, [{}], launch_count)
    ratios = [ours.issued / baseline.issued for baseline, ours in measurements.values()]
    assert len(ratios) >= 7
    assert max(ratios) <= 1.01
    assert min(ratios) < 0.9


def test_wrong_output_is_detected(tmp_path, monkeypatch):
    monkeypatch.setattr(kernels, "CACHE", tmp_path)
    code = "\ts_endpgm\n"
    with pytest.raises(AssertionError, match="search_tree differs from the CPU's"):
        divergent.run_launches(divergent.SETS["tuning"], "search_tree", gcn.Kernel(code, ""), 1)
