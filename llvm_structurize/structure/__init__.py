"""Build the region tree of a function. One builder serves every form.

    config, tree, trampoline        what a form supports, and the nodes of the tree
    sibling_order, switch_cases     the order of each block's children, and each switch's cases
    block_order                     the preorder index of each block
    unstructured_edges, flatten     where a block order needs flags, or nests too deeply
    state                           a function with its analyses, during normalization
    insertion_point                 open regions, and dominance between insertion points
    expressions, materialize        lazy expressions, which become IR on their first use
    deferred_edges, terminators     deferred edge sets, and their creation from terminators
    context, phi_coalescing, joins  the phis that merge those sets after a construct
    structured_exits                `break` and `continue` for deferred edges
    builder, partial_linearization  the traversal of the block order
    substitution, invariants        rewrites of a finished tree
    build                           the entry point

No module imports one that is listed after it. docs/architecture.md has the glossary.
"""
