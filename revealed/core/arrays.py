"""Names for the array types in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
Singles = NDArray[np.float32]
IntArray = NDArray[np.signedinteger[Any]]
BoolArray = NDArray[np.bool_]
Image = NDArray[np.uint8]
