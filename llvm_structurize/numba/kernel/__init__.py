"""`gpu_kernel`: a plain Python function as a Vulkan or AMDGPU kernel."""

from ..hooks import NUMBA_KERNEL

NUMBA_KERNEL.check_hooks()

from .decorator import GpuKernel, gpu_kernel  # noqa: E402

__all__ = ["GpuKernel", "gpu_kernel"]
