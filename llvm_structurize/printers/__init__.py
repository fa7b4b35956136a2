"""Print functions as text, as Graphviz graphs and as an HTML report."""
