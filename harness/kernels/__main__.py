import argparse
import pickle
import sys
import traceback
from functools import partial
from pathlib import Path

from harness import kernels
from llvm_structurize.runtime import get_device_name


def save_cases(path):
    from harness.kernels.cases import create_case
    from harness.kernels.front_ends import VARIANTS
    from harness.kernels.samples import SAMPLES

    cases = [create_case(each, level) for each in SAMPLES for level in VARIANTS[each.language]]
    path.write_bytes(pickle.dumps(cases))


def run_checks(checks):
    """Run each function of the dictionary `checks`, and return the exit status."""
    failure_count = 0
    for label, check in checks.items():
        try:
            check()
        except Exception:
            failure_count += 1
            print(f"FAILED {label}\n{traceback.format_exc(limit=-1)}", flush=True)
    print(f"{len(checks) - failure_count} of {len(checks)} equal the CPU on {get_device_name()}")
    return int(failure_count > 0)


def main():
    parser = argparse.ArgumentParser(
        "python -m harness.kernels",
        description=kernels.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=["save", "run", "numba"])
    parser.add_argument("file", type=Path, nargs="?", default=Path("kernels.pickle"))
    options = parser.parse_args()
    if options.command == "save":
        return save_cases(options.file)
    if options.command == "numba":
        from harness.kernels.numba_functions import FUNCTIONS

        return run_checks({each.name: each.check for each in FUNCTIONS})
    cases = pickle.loads(options.file.read_bytes())
    return run_checks({each.label: partial(lambda c: c.check(c.build()), each) for each in cases})


sys.exit(main())
