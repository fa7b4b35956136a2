"""Runs the benchmark of ordinary divergent kernels."""

import sys

from bench.divergent import print_report

print_report(sys.argv[1:])
