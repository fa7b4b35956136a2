"""Test that sequence numbers decide dominance between insertion points."""

from llvm_structurize.structure.insertion_point import FUNCTION_ENTRY, Cursor, OpenRegion
from llvm_structurize.structure.tree import Code, If, Yield


def test_dominance_between_insertion_points_of_an_if_else():
    cursor, root, then, otherwise = Cursor(), OpenRegion(), OpenRegion(), OpenRegion()
    insertion_points = {"before": cursor.create_insertion_point(root)}
    cursor.begin_construct(root, If("%c", then.region, otherwise.region, None))
    insertion_points["then"] = cursor.create_insertion_point(then)
    then.region.nodes.append(Code())
    insertion_points["then.end"] = cursor.create_insertion_point(then)
    cursor.close_region(then, Yield())
    insertion_points["else"] = cursor.create_insertion_point(otherwise)
    cursor.close_region(otherwise, Yield())
    insertion_points["after"] = cursor.create_insertion_point(root)
    dominated = {
        name: " ".join(
            other for other in insertion_points if point.dominates(insertion_points[other])
        )
        for name, point in insertion_points.items()
    }
    assert dominated == {
        "before": "before then then.end else after",
        "then": "then then.end",
        "then.end": "then.end",
        "else": "else",
        "after": "after",
    }


def test_adjacent_insertion_points_share_a_code_node():
    cursor, region = Cursor(), OpenRegion()
    first, second = cursor.create_insertion_point(region), cursor.create_insertion_point(region)
    assert region.region.nodes == [first.code] == [second.code]
    assert second.dominates(first)


def test_only_earlier_definitions_dominate_a_construct():
    cursor, root, arm = Cursor(), OpenRegion(), OpenRegion()
    cursor.define_values(["%outside"])
    start = cursor.begin_construct(root, If("%c", arm.region, OpenRegion().region, None))
    cursor.define_values(["%inside"])
    cursor.define_value_if_new("%outside")
    cursor.define_value_if_new("%late")
    names = ["%argument", "%outside", "%inside", "%late"]
    assert [name for name in names if cursor.get_definition_number(name) <= start] == names[:2]
    assert cursor.get_definition_number("%argument") == FUNCTION_ENTRY
