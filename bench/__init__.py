"""Benchmarks against LLVM's `opt` and `llc`. `python -m bench` runs all of them."""
