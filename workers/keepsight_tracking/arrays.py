"""Names for the kinds of array that the engine passes around."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Spectra = NDArray[np.complex64]
Ints = NDArray[np.int32]
Flags = NDArray[np.bool_]
