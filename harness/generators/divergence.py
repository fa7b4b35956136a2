"""Chooses the divergent branches of a skeleton, and finds the blocks that they affect.

The emitter keeps some variables uniform, so that the other branches can test them. Such a variable
gets no phi at a join of a divergent branch, and discards a loop's assignments if lanes exit that
loop in different iterations. Time is quadratic in the number of blocks.
"""

UNIFORM_FRACTIONS = {"none": 0.0, "some": 0.3, "most": 0.7, "all": 1.0}


class Divergence:
    """Sets of blocks, as indices into `nodes`.

    branches            the blocks that branch on a divergent value
    joins               the blocks that lanes of one wave may enter by different edges
    loops               the headers of the loops that lanes may exit in different iterations
    irreducible_blocks  the blocks in irreducible cycles, if any branch is divergent
    """

    def __init__(self, nodes, graph, uniform_level, rng):
        self.graph = graph
        self.innermost, self.parent_loop = graph.find_natural_loops()
        conditional = [index for index, node in enumerate(nodes) if len(node.successors) > 1]
        # Stochastic rounding keeps the mean fraction exact in a function with few branches.
        count = int(len(conditional) * (1 - UNIFORM_FRACTIONS[uniform_level]) + rng.random())
        self.branches = set(rng.sample(conditional, count))
        self.branches |= {index for index in conditional if nodes[index].divergent}
        self.joins, self.loops, self.irreducible_blocks = set(), set(), set()
        for block in self.branches & graph.rpo_index.keys():
            self._propagate_from(block)
        if self.branches and (irreducible_blocks := graph.find_irreducible_nodes()):
            self.irreducible_blocks = irreducible_blocks
            # A uniform variable cannot count iterations there, so a divergent one must.
            for block in irreducible_blocks:
                if nodes[block].test == "fuel":
                    self.branches.add(block)
                    self._propagate_from(block)

    def get_enclosing_loops(self, block):
        """Return the headers of the loops that contain `block`, innermost first."""
        headers, header = [], self.innermost.get(block)
        while header is not None:
            headers.append(header)
            header = self.parent_loop.get(header)
        return headers

    def find_uniform_source(self, source, target):
        """Return `source`, or the block before the divergent loops that it exits for `target`."""
        target_loops = self.get_enclosing_loops(target)
        while exited := [
            h for h in self.get_enclosing_loops(source) if h in self.loops and h not in target_loops
        ]:
            source = self.graph.idom[exited[-1]]
        return source

    def _propagate_from(self, block):
        labels = self._label_edges([(block, target) for target in self.graph.successors[block]])
        for header in self.get_enclosing_loops(block):
            body = {
                other for other in self.graph.order if header in self.get_enclosing_loops(other)
            }
            edges = [
                (source, successor)
                for source in body
                for successor in self.graph.successors[source]
            ]
            exits = [edge for edge in edges if edge[1] not in body]
            back_edge_labels = {
                labels[edge] for edge in edges if edge[1] == header and edge in labels
            }
            exit_labels = {labels[edge] for edge in exits if edge in labels}
            if len(back_edge_labels) > 1:
                self.joins.add(header)
            if back_edge_labels and exit_labels and len(back_edge_labels | exit_labels) > 1:
                self.loops.add(header)
                labels = self._label_edges(exits)

    def _label_edges(self, edges):
        """Label each edge after `edges`, on which lanes diverge, with its lane group."""
        labels = {edge: edge for edge in edges}
        for block in self.graph.order:
            groups = {
                labels[source, block]
                for source in self.graph.predecessors[block]
                if (source, block) in labels
                and self.graph.rpo_index[source] < self.graph.rpo_index[block]
            }
            if len(groups) > 1:
                self.joins.add(block)
                groups = {block}
            for group in groups:
                for target in self.graph.successors[block]:
                    labels.setdefault((block, target), group)
        return labels
