"""The core's random numbers, from NumPy's PCG64."""

import numpy as np

from ._types import Floats


class Random:
    """One numbered stream of a seed."""

    def __init__(self, seed: int, stream: int = 0) -> None:
        # PCG's reference seeding procedure, which NumPy does not offer.
        increment = 2 * stream + 1
        self._bits = np.random.PCG64()
        self._bits.state = {
            "bit_generator": "PCG64",
            "state": {"state": (stream << 64 | seed) + increment, "inc": increment},
            "has_uint32": 0,
            "uinteger": 0,
        }
        self._bits.advance(1)
        self._generator = np.random.Generator(self._bits)

    def uniform(self) -> float:
        """One number in [0, 1)."""
        return self._generator.random()

    def uniforms(self, *shape: int) -> Floats:
        """An array of numbers in [0, 1)."""
        return self._generator.random(shape)

    def below(self, n: int) -> int:
        """One of 0 to n - 1."""
        return self._bits.random_raw() * n >> 64

    def shuffle(self, items: list[int]) -> None:
        """Fisher and Yates's shuffle, in place."""
        for last in range(len(items) - 1, 0, -1):
            other = self.below(last + 1)
            items[last], items[other] = items[other], items[last]
