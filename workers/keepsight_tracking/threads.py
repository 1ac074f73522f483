"""Thread limits for a process that has one core to itself."""

import os
from importlib import import_module

import cv2
from threadpoolctl import threadpool_limits


def use_one_thread() -> None:
    """Hold OpenCV, BLAS and PyTorch to one thread. Kernels and ONNX networks never use more."""
    os.environ["OMP_NUM_THREADS"] = "1"  # for PyTorch, which is loaded later if at all
    import_module("scipy.linalg.cython_blas")  # numba's BLAS must be loaded before it can be limited
    cv2.setNumThreads(1)
    threadpool_limits(1)
