"""Structural metrics of a pass's output."""

from llvm_structurize import parse_module, scope_events
from llvm_structurize.regions import Code


def parse_first_function(text):
    """Return the first function of the module `text`."""
    return next(iter(parse_module(text).functions))


def compute_nesting_depth(function):
    """Return the maximum scope depth of the scope-nested `function`."""
    depth = max_depth = 0
    for kind, _ in scope_events(function):
        depth += kind.endswith("_Begin") - kind.endswith("_End")
        max_depth = max(max_depth, depth)
    return max_depth - 1


def walk_regions(root):
    """Yield each region under `root`, with its number of enclosing constructs."""
    stack = [(root, 0)]
    while stack:
        region, depth = stack.pop()
        yield region, depth
        for node in region.nodes:
            if not isinstance(node, Code):
                stack += [(inner, depth + 1) for inner in node.regions]


def find_constructs(root):
    regions = (region for region, _ in walk_regions(root))
    return [node for region in regions for node in region.nodes if not isinstance(node, Code)]
