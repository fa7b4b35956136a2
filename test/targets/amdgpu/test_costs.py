"""Where a naive Flow form costs registers or bytes, ours costs no more than the `llc` baseline."""

import re

import pytest

from harness.drivers import llc
from harness.drivers.tools import CASES
from llvm_structurize import structurize
from llvm_structurize.targets import compile_amdgpu
from llvm_structurize.targets.amdgpu import tuning


def get_usage(assembly):
    (fragment,) = tuning.split_functions(assembly).values()
    return tuning.parse_usage(fragment)


def compile_to_assembly(text, **options):
    return compile_amdgpu(text, "gfx90a", filetype="asm", on_message=id, **options).decode()


@pytest.mark.parametrize("path", sorted((CASES / "registers").glob("*.ll")), ids=lambda p: p.stem)
def test_vgprs_and_bytes_do_not_exceed_llc(path):
    text = path.read_text()
    actual, baseline = (
        get_usage(compile_to_assembly(text)),
        get_usage(llc.compile_to_assembly(text, "gfx90a")),
    )
    assert actual.vgprs <= baseline.vgprs
    assert actual.bytes <= baseline.bytes


@pytest.mark.parametrize("passes", ["structurizecfg", "structurizecfg<else-first>"])
@pytest.mark.parametrize("labels", ["%then, label %else", "%else, label %then"])
def test_arm_that_kills_a_wide_value_is_placed_first(passes, labels):
    text = (CASES / "registers" / "arm-order.ll").read_text().replace("%then, label %else", labels)
    assert get_usage(compile_to_assembly(text, passes=passes)).vgprs < 40


def test_switch_needs_fewer_lane_masks_than_llc():
    cases = "".join(f" i32 {n}, label %case{n}" for n in range(12))
    arms = "".join(
        f"case{n}:\n  store volatile i32 {n}, ptr addrspace(1) %p{n}\n  br label %done\n"
        for n in range(12)
    )
    pointers = "".join(f", ptr addrspace(1) %p{n}" for n in range(12))
    text = (
        f'target triple = "amdgcn-amd-amdhsa"\ndefine void @f(i32 %key{pointers}) {{\n'
        f"  switch i32 %key, label %done [{cases} ]\n{arms}done:\n  ret void\n}}\n"
    )
    actual, baseline = (
        len(re.findall(r"(?m)^\ts_.*exec", assembly))
        for assembly in (compile_to_assembly(text), llc.compile_to_assembly(text, "gfx90a"))
    )
    assert actual < 0.8 * baseline


def format_kernel(body):
    return (
        'target triple = "amdgcn-amd-amdhsa"\ndeclare i32 @llvm.amdgcn.workitem.id.x()\n'
        "define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {\n"
        f"entry:\n  %lane = call i32 @llvm.amdgcn.workitem.id.x()\n{body}}}\n"
    )


def format_store(value):
    return f"  store volatile i32 {value}, ptr addrspace(1) %p\n"


def test_consecutive_early_returns_restore_no_lanes():
    early_returns = "".join(
        f"  %m{n} = mul i32 %lane, {1001 + 2 * n}\n  %c{n} = icmp ult i32 %m{n}, %n\n"
        f"  br i1 %c{n}, label %out{n}, label %on{n}\n"
        f"out{n}:\n{format_store(n)}  ret void\non{n}:\n{format_store(f'%m{n}')}"
        for n in range(6)
    )
    text = format_kernel(early_returns + "  ret void\n")
    assert "s_or_b64 exec, exec" in llc.compile_to_assembly(text, "gfx90a")
    assert "s_or_b64 exec, exec" not in compile_to_assembly(text)


def test_uniform_switch_is_a_search_tree_and_not_an_if_chain():
    cases = "".join(f" i32 {n}, label %case{n}" for n in range(6))
    arms = "".join(f"case{n}:\n{format_store(n)}  br label %done\n" for n in range(6))
    text = format_kernel(f"  switch i32 %n, label %done [{cases} ]\n{arms}done:\n  ret void\n")
    assert "%Pivot" in structurize(text, "structurizecfg<skip-uniform-regions>")
    divergent = text.replace("switch i32 %n", "switch i32 %lane")
    assert "%Pivot" not in structurize(divergent, "structurizecfg<skip-uniform-regions>")


def test_loop_selector_needs_fewer_lane_masks_than_flags():
    text = format_kernel(
        "  br label %head\nhead:\n  %i = phi i32 [ 0, %entry ], [ %next, %body ]\n"
        "  %stop = icmp eq i32 %i, %lane\n  br i1 %stop, label %done, label %body\n"
        f"body:\n{format_store('%i')}  %next = add i32 %i, 3\n  %more = icmp ult i32 %next, %n\n"
        "  br i1 %more, label %head, label %done\ndone:\n  ret void\n"
    )
    flag, selector = (
        len(re.findall(r"(?m)^\ts_\w+_b64 .*exec", compile_to_assembly(text, passes=passes)))
        for passes in ("structurizecfg", "structurizecfg<loop-selector>")
    )
    assert selector < flag


def test_default_skips_uniform_regions_only_without_divergent_branches():
    text = (CASES / "uniform" / "diamonds-in-loop.ll").read_text()
    assert get_usage(compile_to_assembly(text)).bytes == 380
    assert get_usage(compile_to_assembly(text, passes="structurizecfg")).bytes > 380
    mixed = text.replace("%i.next, %n", "%i.next, %tid")
    assert compile_to_assembly(mixed) != compile_to_assembly(mixed, skip_uniform_regions=True)
