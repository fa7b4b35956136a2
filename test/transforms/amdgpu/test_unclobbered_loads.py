"""`mark-noclobber` marks a load only if no write that can precede it may alias it."""

import pytest

from llvm_structurize import structurize

GLOBAL = "ptr addrspace(1)"
WORKGROUP_STORE = "store i32 1, ptr addrspace(3) @tile"
GLOBAL_STORE = f"store i32 1, {GLOBAL} %other"
LOAD = f"load i32, {GLOBAL} %in"


def is_marked(before, load=LOAD, after="", convention="amdgpu_kernel"):
    """Return whether the pass marks `load`, which is between the code `before` and `after`."""
    text = f"""\
target triple = "amdgcn-amd-amdhsa"
@tile = addrspace(3) global i32 poison
declare void @unknown()
declare void @reader() memory(read)
declare void @llvm.amdgcn.s.barrier()
declare i32 @llvm.amdgcn.workitem.id.x() memory(none)
declare void @llvm.memset.p1.i32({GLOBAL}, i8, i32, i1)
define {convention} void @k({GLOBAL} inreg %in, {GLOBAL} %other, {GLOBAL} noalias %own, ptr %flat,
                            i1 %c) {{
entry:
  {WORKGROUP_STORE}
  {before}
  %loaded = {load}
  {after}
  ret void
}}
!0 = !{{!"root"}}
!1 = !{{!"char", !0, i64 0}}
!2 = !{{!"int", !1, i64 0}}
!3 = !{{!"float", !1, i64 0}}
!4 = !{{!"other root"}}
!5 = !{{!"foreign", !4, i64 0}}
!11 = !{{!1, !1, i64 0}}
!12 = !{{!2, !2, i64 0}}
!13 = !{{!3, !3, i64 0}}
!15 = !{{!5, !5, i64 0}}
!20 = distinct !{{!20}}
!21 = distinct !{{!21, !20}}
!22 = distinct !{{!22, !20}}
!31 = !{{!21}}
!32 = !{{!21, !22}}
"""
    lines = structurize(text, "mark-noclobber").splitlines()
    return any("%loaded =" in line and "!amdgpu.noclobber" in line for line in lines)


@pytest.mark.parametrize(
    "code",
    [
        "",
        'fence syncscope("workgroup") release call void @llvm.amdgcn.s.barrier()',
        "%old = atomicrmw add ptr addrspace(3) @tile, i32 1 monotonic",
        "call void @reader()",
        f"%p = getelementptr i32, {GLOBAL} %own, i32 4 store i32 1, {GLOBAL} %p",
        f"call void @llvm.memset.p1.i32({GLOBAL} %own, i8 0, i32 8, i1 false)",
    ],
)
def test_harmless_code_before_the_load(code):
    assert is_marked(code)


@pytest.mark.parametrize(
    "code",
    [
        GLOBAL_STORE,
        "store i32 1, ptr %flat",
        "call void @unknown()",
        'call void asm sideeffect "", ""()',
        f"%old = atomicrmw add {GLOBAL} %other, i32 1 monotonic",
        f"%old = cmpxchg {GLOBAL} %other, i32 0, i32 1 monotonic monotonic",
        f"%flag = load atomic i32, {GLOBAL} %other acquire, align 4",
        f"call void @llvm.memset.p1.i32({GLOBAL} %other, i8 0, i32 8, i1 false)",
        f"%p = select i1 %c, {GLOBAL} %own, {GLOBAL} %other store i32 1, {GLOBAL} %p",
        f"br i1 %c, label %arm, label %join arm: {GLOBAL_STORE} br label %join join:",
    ],
)
def test_clobber_before_the_load(code):
    assert not is_marked(code)


def test_pointer_from_memory_may_be_based_on_a_noalias_argument():
    code = f"%p = load {GLOBAL}, {GLOBAL} %in store i32 1, {GLOBAL} %own"
    assert not is_marked(code, f"load i32, {GLOBAL} %p")


def test_load_after_more_than_100_writes_is_not_marked():
    assert is_marked(f"{WORKGROUP_STORE}\n" * 99)
    assert not is_marked(f"{WORKGROUP_STORE}\n" * 100)


def test_later_store_is_a_clobber_only_in_a_loop():
    assert is_marked("", after=GLOBAL_STORE)
    latch = f"br label %latch latch: {GLOBAL_STORE} br i1 %c, label %loop, label %end end:"
    assert not is_marked("br label %loop loop:", after=latch)


@pytest.mark.parametrize(
    ("store_metadata", "load_metadata", "expected"),
    [
        ("!tbaa !13", "!tbaa !12", True),
        ("!tbaa !12", "!tbaa !12", False),
        ("!tbaa !11", "!tbaa !12", False),
        ("!tbaa !12", "!tbaa !11", False),
        ("!tbaa !15", "!tbaa !12", False),
        ("!noalias !32", "!alias.scope !31", True),
        ("!alias.scope !31", "!noalias !31", True),
        ("!noalias !31", "!alias.scope !32", False),
    ],
)
def test_alias_metadata(store_metadata, load_metadata, expected):
    assert is_marked(f"{GLOBAL_STORE}, {store_metadata}", f"{LOAD}, {load_metadata}") is expected


def test_only_a_simple_uniform_load_of_an_entry_point_is_marked():
    assert not is_marked("", convention="")
    assert not is_marked("", f"load volatile i32, {GLOBAL} %in")
    assert not is_marked("", f"load atomic i32, {GLOBAL} %in monotonic, align 4")
    address = (
        f"%i = call i32 @llvm.amdgcn.workitem.id.x() %p = getelementptr i8, {GLOBAL} %in, i32 %i"
    )
    assert not is_marked(address, f"load i32, {GLOBAL} %p")
