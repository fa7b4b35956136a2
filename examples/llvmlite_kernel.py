"""Builds a kernel with llvmlite.ir, and runs it or prints its assembly for an AMD GPU.

python examples/llvmlite_kernel.py
python examples/llvmlite_kernel.py gfx90a > search.s
"""

import sys

from llvmlite import ir

from llvm_structurize.targets import build_kernel

I32 = ir.IntType(32)


def build_module() -> ir.Module:
    """Each thread looks for its own key in a table, so the loop's exits are divergent.

    kernel search(int *keys, int *table, int size) {
        int key = keys[thread], i = 0;
        if (key < 0) goto missing;
        do {
            if (table[i] == key) { keys[thread] = i; return; }
            if (table[i] > key) break;
        } while (++i < size);
    missing:
        keys[thread] = -1;
    }
    """
    module = ir.Module("search")
    get_global_id = ir.Function(module, ir.FunctionType(I32, [I32]), "get_global_id")
    signature = ir.FunctionType(ir.VoidType(), [I32.as_pointer(), I32.as_pointer(), I32])
    kernel = ir.Function(module, signature, "search")
    keys, table, size = kernel.args
    names = ("entry", "loop", "differs", "advance", "found", "missing")
    entry, loop, differs, advance, found, missing = map(kernel.append_basic_block, names)

    builder = ir.IRBuilder(entry)
    slot = builder.gep(keys, [builder.call(get_global_id, [I32(0)])], name="slot")
    key = builder.load(slot, "key")
    builder.cbranch(builder.icmp_signed("<", key, I32(0)), missing, loop)

    builder.position_at_end(loop)
    index = builder.phi(I32, "index")
    item = builder.load(builder.gep(table, [index]), "item")
    builder.cbranch(builder.icmp_signed("==", item, key), found, differs)

    builder.position_at_end(differs)
    builder.cbranch(builder.icmp_signed(">", item, key), missing, advance)

    builder.position_at_end(advance)
    next_index = builder.add(index, I32(1), "next_index")
    builder.cbranch(builder.icmp_signed("<", next_index, size), loop, missing)
    index.add_incoming(I32(0), entry)
    index.add_incoming(next_index, advance)

    for block, result in ((found, index), (missing, I32(-1))):
        builder.position_at_end(block)
        builder.store(result, slot)
        builder.ret_void()
    return module


def run_search() -> None:
    import numpy as np

    from llvm_structurize.runtime import launch_kernel

    keys, table = np.array([5, 4, 2, -3, 11], np.int32), np.array([2, 3, 5, 7, 11], np.int32)
    launch_kernel(build_kernel(build_module(), "search"), len(keys), keys, table, len(table))
    print(*keys)


if __name__ == "__main__":
    if sys.argv[1:]:
        kernel = build_kernel(build_module(), "search", target=sys.argv[1], filetype="asm")
        print(kernel.binary.decode(), end="")
    else:
        run_search()
