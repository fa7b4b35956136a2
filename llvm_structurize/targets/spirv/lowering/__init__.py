"""Lowers a module, after inlining, to the subset of LLVM IR that logical SPIR-V can express.

The lowering is total. Each instruction is rebuilt by a rule that is correct for all operands, and
an instruction without a rule raises `LoweringError`.

    errors, congruence                    the exception, and alignment arithmetic
    bit_operations, soft_float            expansions in integer arithmetic
    wide_integers, values                 how each type is represented
    bit_packing, addressing               the bits and the offsets of each type
    objects, points_to, accesses          memory objects, the targets of pointers, and their uses
    storage, variables, resources         loads and stores of one object
    context, allocation, opaque           the state that the rules share
    float_emitter, real                   strict float arithmetic
    elementary, libm, transcendentals     math functions
    integers, floats, pointers, memory    the rules
    composites, atomics, calls
    function, module                      the drivers

Each line imports only from the lines above it.
"""
