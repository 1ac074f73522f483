"""Thread limits for a process that has one core to itself."""

from importlib import import_module

import cv2
from threadpoolctl import threadpool_limits


def use_one_thread() -> None:
    """Hold OpenCV and BLAS to one thread. Kernels and networks never use more."""
    import_module("scipy.linalg.cython_blas")  # numba's BLAS must be loaded before it can be limited
    cv2.setNumThreads(1)
    threadpool_limits(1)
