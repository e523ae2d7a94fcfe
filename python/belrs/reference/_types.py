from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
#: Each row's class, numbered from 0.
type Labels = NDArray[np.integer[Any]]
