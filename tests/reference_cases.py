"""Strategies, fixtures and assertions shared by the tests against `belrs.reference`."""

from dataclasses import dataclass

import numpy as np
import pytest
from belrs import _core, reference
from hypothesis import strategies as st


class ProbesStub:
    """Replaces `probes` in a build without them. Its only SIMD level is the default."""

    def simd_levels(self):
        return ["best"]

    def use_simd_level(self, name):
        pass

    def __getattr__(self, name):
        # pytest looks for marks and fixtures on whatever a test module imports.
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        pytest.skip("needs a build with the probes feature")


probes = getattr(_core, "probes", ProbesStub())
seeds = st.integers(0, 2**64 - 1)
generators = seeds.map(np.random.default_rng)
rates = st.sampled_from([0.0, 1.0]) | st.floats(0, 1)


@pytest.fixture(scope="module", params=probes.simd_levels())
def simd_level(request):
    probes.use_simd_level(request.param)
    yield
    probes.use_simd_level(probes.simd_levels()[0])


at_every_simd_level = pytest.mark.usefixtures("simd_level")


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    #: Positive, with a mean of 1.
    row_weights: np.ndarray | None

    @property
    def S(self):
        return reference.scale(self.X, row_weights=self.row_weights)

    @property
    def targets(self):
        """Classes x rows."""
        return (self.y == np.unique(self.y)[:, None]).astype(float)

    @property
    def dataset(self):
        return _core.Dataset(
            self.X,
            levels=[0] * self.X.shape[1],
            labels=self.y.astype(np.uint32),
            n_classes=len(self.targets),
            weights=self.row_weights,
        )

    def fit(self, estimator):
        return estimator.fit(self.X, self.y, sample_weight=self.row_weights)


@st.composite
def draw_problem(draw, rows=(2, 60), columns=(1, 20), most_classes=5):
    """Unscaled tables, some with constant, duplicate or empty columns, NaN and row weights."""
    rng = draw(generators)
    n_rows, n_columns = draw(st.integers(*rows)), draw(st.integers(*columns))
    y = rng.permutation(n_rows) % draw(st.integers(2, min(most_classes, n_rows)))
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(most_classes, n_columns))[y]
    X *= 10.0 ** rng.integers(-3, 4, n_columns)
    column_indices = st.integers(0, n_columns - 1)
    if draw(st.booleans()):
        X[rng.random(X.shape) < 0.1] = np.nan
    constant = st.tuples(column_indices, st.sampled_from([7, np.nan]))
    for column, value in draw(st.lists(constant, max_size=2)):
        X[:, column] = value
    for copy, original in draw(st.lists(st.tuples(column_indices, column_indices), max_size=2)):
        X[:, copy] = X[:, original]
    row_weights = rng.lognormal(size=n_rows)
    return Problem(X, y, row_weights / row_weights.mean() if draw(st.booleans()) else None)


def get_weights(model):
    return reference.Weights(
        v=model.amygdala_weights_,
        b_a=model.amygdala_bias_,
        w=model.orbitofrontal_weights_,
        b_o=model.orbitofrontal_bias_,
    )


def assert_close(actual, expected, tolerance=1e-11):
    """Equal in shape, and in value to within `tolerance`, both absolute and relative."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def assert_weights(model, expected, tolerance=1e-11):
    for actual, expected_values in zip(get_weights(model), expected, strict=True):
        assert_close(actual, expected_values, tolerance)
