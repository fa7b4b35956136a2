"""`Function.to_networkx()`."""

from harness.generators.sketch import build_outline
from harness.oracles.measures import parse_first_function


def test_has_every_block_and_every_edge():
    function = parse_first_function(build_outline("entry -> a a; a -> end a end; dead -> end; end"))
    graph = function.to_networkx()
    assert graph.graph == {"name": "f", "entry": "entry"}
    assert list(graph.nodes(data="block")) == [(block.name, block) for block in function.blocks]
    assert sorted(graph.edges(keys=True)) == [
        ("a", "a", 1),
        ("a", "end", 0),
        ("a", "end", 2),
        ("dead", "end", 0),
        ("entry", "a", 0),
        ("entry", "a", 1),
    ]
    for predecessor, _, index, edge in graph.edges(keys=True, data="edge"):
        assert edge is graph.nodes[predecessor]["block"].terminator.edges[index]
