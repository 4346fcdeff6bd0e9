"""Type aliases."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Seed = int | np.random.Generator | None
type PathLike = str | os.PathLike[str]
