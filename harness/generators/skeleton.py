"""The skeleton that every shape builds: a function's CFG before it has instructions."""

from dataclasses import dataclass, field


@dataclass(eq=False, slots=True)
class Node:
    """One block. `test` specifies how it selects among several successors.

    random   data-dependent: the first successor with `probability`
    fuel     the same, with a probability that falls with the function's fuel: for back edges
    counter  the first successor while the counter of the header `loop` is below its bound
    never    never the first successor, by an opaque predicate
    switch   by a key below `key_count`: the default, then one successor for each of `cases`
    """

    name: str
    work: int = 0  # The number of assignments.
    successors: list = field(default_factory=list)
    test: str = ""
    probability: float = 0.5
    cases: tuple = ()
    key_count: int = 0
    max_trip_count: int = 0  # The limit of the bound, if this loop header has a counter.
    incremented_loop: "Node | None" = None  # The header whose counter this block increments.
    loop: "Node | None" = None
    result: str = ""  # Sets the value to return, from "one" variable or from "all".
    unreachable: bool = False
    divergent: bool = False  # Forces a divergent branch, at any fraction of uniform branches.

    def set_jump(self, target):
        self.successors = [target]

    def set_branch(self, first, second, test="random", probability=0.5, loop=None):
        self.successors = [first, second]
        self.test, self.probability, self.loop = test, probability, loop

    def set_switch(self, default, cases, key_count):
        """Make this block a switch.

        `cases` maps a key to its target, and `key_count` is a power of two.
        """
        self.successors = [default, *cases.values()]
        self.test, self.cases, self.key_count = "switch", tuple(cases), key_count


def get_next_power_of_two(number):
    return 1 << number.bit_length()


def get_successor_lists(nodes):
    """Return the successors of `nodes` as indices, the input of `graph.Graph`."""
    index_of = {node: index for index, node in enumerate(nodes)}
    return [[index_of[target] for target in node.successors] for node in nodes]
