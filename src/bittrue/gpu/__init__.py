"""The integer graph as Triton kernels on an NVIDIA GPU's int8 tensor cores."""

from bittrue.errors import Error

try:
    from bittrue.gpu.executor import GpuExecutor, require_device
except ModuleNotFoundError as missing:
    raise Error(
        f"the cuda back end needs {missing.name}; install bittrue with the extra `cuda`"
    ) from missing

__all__ = ["GpuExecutor", "require_device"]
