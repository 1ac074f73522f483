"""Trained networks on ONNX Runtime."""

import os
from pathlib import Path
from typing import Any


def open_session(model: Path) -> Any:
    """On one thread of the CPU."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to its maker, from the moment it loads
    import onnxruntime  # slow to load, and listing the catalogue does not need it

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # These passes suit another form of quantised model. In ours they only copy nodes.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
