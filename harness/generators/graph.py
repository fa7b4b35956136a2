"""Reverse post-order, dominators and loops, in near-linear time and without recursion.

They are independent of the package's analyses, so that a bug there cannot also affect its inputs.
"""

import heapq


class Graph:
    """A CFG whose nodes are indices into `successors`, with entry 0.

    `order` omits unreachable nodes.
    """

    def __init__(self, successors):
        self.successors = successors
        self.predecessors = [[] for _ in successors]
        for node, targets in enumerate(successors):
            for target in targets:
                self.predecessors[target].append(node)
        preorder, postorder, parent = _search_depth_first(successors)
        self.order = postorder[::-1]
        self.rpo_index = {node: rank for rank, node in enumerate(self.order)}
        self.idom = _compute_dominators(self.predecessors, preorder, parent)
        self.children = [[] for _ in successors]
        self.level = {0: 0}
        for node in self.order[1:]:
            self.children[self.idom[node]].append(node)
            self.level[node] = self.level[self.idom[node]] + 1
        self._preorder_index, self._postorder_index = (
            {node: time for time, node in enumerate(order)}
            for order in _search_depth_first(self.children)[:2]
        )

    def dominates(self, dominator, node):
        return (
            dominator in self.rpo_index
            and node in self.rpo_index
            and self._preorder_index[dominator] <= self._preorder_index[node]
            and self._postorder_index[dominator] >= self._postorder_index[node]
        )

    def compute_iterated_frontier(self, definitions):
        """Return the iterated dominance frontier of `definitions`, after Sreedhar and Gao."""
        definitions = {node for node in definitions if node in self.rpo_index}
        roots = sorted((-self.level[node], node) for node in definitions)
        frontier, visited = set(), set()
        while roots:
            root = heapq.heappop(roots)[1]
            stack = [root]
            while stack:
                node = stack.pop()
                if node in visited:
                    continue
                visited.add(node)
                stack += self.children[node]
                for target in self.successors[node]:
                    if self.level[target] <= self.level[root] and target not in frontier:
                        frontier.add(target)
                        heapq.heappush(roots, (-self.level[target], target))
        return frontier

    def find_natural_loops(self):
        """Return each node's innermost loop header, and each header's parent header, as dicts."""
        innermost, parent_loop, merged = {}, {}, {}
        for header in reversed(self.order):
            stack = [node for node in self.predecessors[header] if self.dominates(header, node)]
            if stack:
                innermost[header] = header
            while stack:
                node = _find_representative(merged, stack.pop())
                if node != header and node in self.rpo_index:
                    merged[node] = header
                    (parent_loop if node in innermost else innermost)[node] = header
                    stack += self.predecessors[node]
        return innermost, parent_loop

    def find_irreducible_nodes(self):
        """Return the nodes of each strongly connected component with an irreducible cycle."""
        component = {}
        for root in self.order:
            stack = [root]
            while stack:
                node = stack.pop()
                if node in self.rpo_index and node not in component:
                    component[node] = root
                    stack += self.predecessors[node]
        irreducible = {
            component[node]
            for node in self.order
            for target in self.successors[node]
            if self.rpo_index[target] <= self.rpo_index[node] and not self.dominates(target, node)
        }
        return {node for node, root in component.items() if root in irreducible}


def _find_representative(merged, node):
    path = []
    while node in merged:
        path.append(node)
        node = merged[node]
    merged.update(dict.fromkeys(path, node))
    return node


def _search_depth_first(successors):
    parent, postorder = {0: None}, []
    stack = [(0, iter(successors[0]))]
    while stack:
        node, targets = stack[-1]
        for target in targets:
            if target not in parent:
                parent[target] = node
                stack.append((target, iter(successors[target])))
                break
        else:
            postorder.append(stack.pop()[0])
    return list(parent), postorder, parent


def _compute_dominators(predecessors, preorder, parent):
    """Return the immediate dominators, by the simple version of Lengauer and Tarjan's algorithm."""
    semi = {node: number for number, node in enumerate(preorder)}
    min_node = {node: node for node in preorder}
    ancestor, buckets, idom = {}, {}, {}

    def find_min_semidominator(start):
        path, node = [], start
        while ancestor.get(node) in ancestor:
            path.append(node)
            node = ancestor[node]
        for node in reversed(path):
            next_ancestor = ancestor[node]
            if semi[min_node[next_ancestor]] < semi[min_node[node]]:
                min_node[node] = min_node[next_ancestor]
            ancestor[node] = ancestor[next_ancestor]
        return min_node[start]

    for node in preorder[:0:-1]:
        semi[node] = min(
            semi[find_min_semidominator(source)] for source in predecessors[node] if source in semi
        )
        buckets.setdefault(preorder[semi[node]], []).append(node)
        ancestor[node] = parent[node]
        for bucket_node in buckets.pop(parent[node], ()):
            candidate = find_min_semidominator(bucket_node)
            idom[bucket_node] = candidate if semi[candidate] < semi[bucket_node] else parent[node]
    for node in preorder[1:]:
        if idom[node] != preorder[semi[node]]:
            idom[node] = idom[idom[node]]
    return idom
