"""Prints Markdown tables for the performance page."""

import math


def print_table(title, columns, rows):
    """Print a table, flushing each of `rows` as soon as it is produced."""
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def compute_geometric_mean(values):
    return math.prod(values) ** (1 / len(values))
