"""Runs a kernel's host build over a grid, with no code of the package."""

import ctypes
import threading
from itertools import product

import numpy as np

from harness.kernels.front_ends import load_host_library, load_host_runtime

_Sizes = ctypes.c_size_t * 3


def _convert_argument(value):
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return np.ctypeslib.as_ctypes_type(value.dtype).from_buffer_copy(value.tobytes())


def run_on_cpu(sample, arguments):
    """Run `sample` on `arguments`, which are arrays and NumPy scalars. Groups run in sequence."""
    runtime, function = load_host_runtime(), load_host_library(sample.language)[sample.name]
    values = [_convert_argument(each) for each in arguments]
    counts, sizes = [(*each, 1, 1)[:3] for each in (sample.thread_count, sample.workgroup_size)]

    def run_lane(lane):
        runtime.start_lane(*map(ctypes.c_size_t, lane))
        function(*values)

    for starts in product(*map(range, [0] * 3, counts, sizes)):
        group = [start // size for start, size in zip(starts, sizes, strict=True)]
        runtime.start_group(_Sizes(*group), _Sizes(*sizes), _Sizes(*counts))
        lanes = product(*map(range, np.minimum(sizes, np.subtract(counts, starts))))
        if sample.has_barrier:
            threads = [threading.Thread(target=run_lane, args=[lane]) for lane in lanes]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        else:
            for lane in lanes:
                run_lane(lane)
