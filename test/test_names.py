"""Every name in the user docs exists, in both the compiled and the interpreted package."""

import copy
import pickle
import weakref
from operator import attrgetter

import pytest

import llvm_structurize
from llvm_structurize import StructurizeError, ir, lit, parse_module, regions

TEXT = """define i32 @f(i32 %x, ptr %p) {
entry:
  %c = icmp slt i32 %x, 7
  br i1 %c, label %pick, label %leap
pick:
  switch i32 %x, label %hop [ i32 1, label %stop ]
leap:
  indirectbr ptr %p, [label %stop]
hop:
  br label %end
stop:
  unreachable
end:
  %r = phi i32 [ 1, %hop ]
  ret i32 %r
}
"""
MODULE = parse_module(TEXT)
FUNCTION = MODULE.function("f")
ENTRY, PICK, LEAP, HOP, STOP, END = FUNCTION.blocks
NAMES = [
    (
        llvm_structurize,
        "Function Module StructurizeError StructurizeWarning parse_module register_pass "
        "scope_events spirv_merges structurize __version__",
    ),
    (ir, "Block Branch Edge Function Instruction Jump Module Opaque Operand Param Return Switch"),
    (ir, "Unreachable Value"),
    (regions, "Break Case Code Construct Continue End If Instruction Loop Node Operand Param"),
    (regions, "Region Repeat Return Switch Unreachable Value Yield format_regions region_tree"),
    (lit, "configure"),
    (StructurizeError("x"), "message line column filename"),
    (MODULE, "functions function declare metadata.node block_addresses triple"),
    (FUNCTION, "name arguments return_type module.functions blocks incoming add_block split_edge"),
    (FUNCTION, "fresh replace_uses to_networkx error"),
    (END, "name params body instructions terminator successors is_added append"),
    (END.params[0], "name type"),
    (ENTRY.terminator.edges[0], "target args"),
    (ENTRY.instructions[0], "text result opcode flags operands"),
    (PICK.terminator, "cases"),
    *((block.terminator, "edges value metadata") for block in FUNCTION.blocks),
]


@pytest.mark.parametrize(("owner", "names"), NAMES, ids=[names.split()[0] for _, names in NAMES])
def test_documented_names_exist(owner, names):
    attrgetter(*names.split())(owner)


def test_terminator_classes():
    expected = [ir.Branch, ir.Switch, ir.Opaque, ir.Jump, ir.Unreachable, ir.Return]
    assert [type(block.terminator) for block in FUNCTION.blocks] == expected


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))]
)
def test_module_supports_copy_pickle_and_weakref(clone):
    cloned = clone(MODULE)
    assert str(cloned) == TEXT and cloned.functions[0].module is cloned
    assert weakref.ref(cloned)() is cloned and weakref.ref(FUNCTION)() is FUNCTION
