"""The Rust core. Every call that does real work releases the GIL and honors Ctrl-C."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from .reference import Belief, Kernel, Settings

# A CSR matrix without duplicate entries: (data, indices, indptr, number of columns). The data are
# float32 or float64, the other two both int32 or both int64, and all are contiguous.
type Sparse = tuple[NDArray[Any], NDArray[Any], NDArray[Any], int]
# A vocabulary, texts, and each row's index into the texts (None for one row per text). It has a
# sparse column for each token, and then a column with the number of tokens.
type Text = tuple[Vocabulary, list[str], NDArray[np.uint32] | None]
# Consecutive columns. A 1-D array is one column.
type Block = NDArray[Any] | Sparse | Text
# An array is read in place: 2-D, any strides, aligned, in native byte order, and float32,
# float64, bool or any integer. Any other array is a TypeError. NaN is missing; infinity, or the
# wrong number of columns, is a ValueError. A list holds blocks side by side.
type Matrix = NDArray[Any] | list[Block] | Sparse
# Receives the stage of a fit, the completed fraction of it, and any best out-of-fold loss so far.
type Progress = Callable[[str, float, float | None], object]

__version__: str

class ColumnError(ValueError):
    """The message is "column", the column's position and the cause."""

    column: int
    cause: str

@final
class Vocabulary:
    """The tokens of a text column, with a positive integer weight each. Immutable."""

    MAX_TEXT_CHARACTERS: ClassVar[int]

    def __new__(cls, tokens: Sequence[str], weights: Sequence[int]) -> Vocabulary: ...
    @staticmethod
    def fit(counts: dict[str, int], /) -> Vocabulary:
        """From the row count of each distinct text."""

    def __len__(self) -> int: ...
    @property
    def tokens(self) -> list[str]: ...
    @property
    def weights(self) -> list[int]: ...
    def estimate_frequencies(self) -> list[float]:
        """The fraction of the training rows that had each token, as far as its weight shows."""

    def list_replacements(self) -> list[tuple[str, str]]:
        """Each character that is not a separator, and the text that it is normalized to."""

def is_free_text(counts: dict[str, int], /) -> bool:
    """Whether tokens describe the values with these row counts better than categories do."""

@final
class Network:
    """An immutable fitted model. Pickles as its state."""

    def __new__(cls, state: dict[str, NDArray[Any]]) -> Network:
        """Raises ValueError unless the arrays describe a whole, finite network."""

    def state(self) -> dict[str, NDArray[Any]]:
        """Named arrays, among them `amygdala_weights`, `amygdala_bias`, `orbitofrontal_weights`
        and `orbitofrontal_bias`, shaped as the estimators' attributes."""

    @property
    def n_columns(self) -> int: ...
    @property
    def n_classes(self) -> int: ...
    @property
    def n_units(self) -> int: ...
    def with_classes(self, present: Sequence[bool]) -> Network:
        """The same network with a never-predicted class inserted at each False."""

    def scores(self, X: Matrix, n_jobs: int | None, /) -> NDArray[np.float64]: ...
    def numbers(
        self, X: Matrix, n_jobs: int | None, /, offset: NDArray[np.float64] | None = None
    ) -> NDArray[np.float64]:
        """A regression's predictions. `offset` is a scalar or a vector, if the fit had offsets."""

    def quantiles(
        self,
        X: Matrix,
        n_jobs: int | None,
        /,
        levels: Sequence[float],
        offset: NDArray[np.float64] | None = None,
    ) -> NDArray[np.float64]: ...
    def sets(
        self, X: Matrix, n_jobs: int | None, /, confidence_level: float
    ) -> NDArray[np.bool_]: ...
    def probabilities(self, X: Matrix, n_jobs: int | None, /) -> NDArray[np.float64]: ...
    def explain(
        self, X: Matrix, n_jobs: int | None, /, column_groups: list[int] | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Rows x columns x outputs, and each output's base. Two classes have one output."""

    def importances(self) -> NDArray[np.float64]:
        """One fraction per column, from the background that the default trainer stores."""

    def winners(self, X: Matrix, n_jobs: int | None, /) -> NDArray[np.intp]: ...
    def stimuli(self, X: Matrix, n_jobs: int | None, /) -> NDArray[np.float64]: ...

@final
class Dataset:
    """Labeled rows in this process.

    `levels` has 0 for a numeric column, and for a category column its number of codes; a code is
    0 to levels - 1, NaN is missing, and anything else sets none of the column's inputs.
    `labels` are uint32 below `n_classes`; with `n_classes=1` they are float64 numbers to predict,
    in any units. The positive `weights` average 1 over the whole table; a row of weight 0 is never
    read, nor is its label. Rows with equal `groups` are held out together. All are contiguous.
    """

    def __new__(
        cls,
        X: Matrix,
        /,
        *,
        levels: Sequence[int],
        labels: NDArray[np.uint32] | NDArray[np.float64],
        n_classes: int,
        weights: NDArray[np.float64] | None = None,
        groups: NDArray[np.uint64] | None = None,
        unit_weights: Sequence[float] | None = None,
        offsets: NDArray[np.float64] | None = None,
    ) -> Dataset: ...
    def answer(self, request: bytes, *, first_row: int, n_jobs: int | None) -> bytes:
        """Run a training pass over these rows, if any, which follow `first_row` others."""

@final
class Partitions:
    """Labeled rows in other processes.

    `run(request)` is called on the fitting thread, once a pass. It returns `merge` of every
    partition's `Dataset.answer`. `class_rows` counts each class's rows of positive weight;
    numeric targets are one class.
    """

    def __new__(
        cls, run: Callable[[bytes], bytes], *, levels: Sequence[int], class_rows: Sequence[int]
    ) -> Partitions: ...

def merge(answers: Sequence[bytes], /) -> bytes:
    """Combine one or more answers to a request, in order; merged answers merge again."""

@final
class Fit:
    @property
    def excess_error(self) -> float | None:
        """Evolved weights' squared error above the minimum, over that of the best constants."""

    @property
    def network(self) -> Network: ...
    @property
    def importances(self) -> NDArray[np.float64] | None:
        """One fraction per column of the table, or None where `Network.importances` finds them."""

    @property
    def validation(self) -> tuple[float, float, dict[str, float]] | None:
        """The out-of-fold score and loss, and each base learner's weight, if rows were held out."""

    @property
    def has_clusters(self) -> bool: ...
    @property
    def oob_predictions(self) -> tuple[NDArray[np.uint64], NDArray[np.float64]] | None:
        """Indices among the rows of positive weight, and their predictions, log-odds or scores."""

    @property
    def history(self) -> NDArray[np.float64]:
        """Populations x generations x [best, mean] fitness, or classes x epochs x [MSE]."""

# Every class needs a row of positive weight. None is the trainer's own default. A value out of
# range, or a table past a limit of size, is a ValueError that names it. `n_jobs` is at least 1;
# None means the cores that this process may use, capped by OMP_NUM_THREADS.

def fit_ga(
    data: Dataset | Partitions,
    *,
    evolve: Literal["cortex", "weights", "swarm"],
    effort: float,
    n_units: int | None,
    population_size: int | None,
    n_generations: int | None,
    crossover_rate: float | None,
    mutation_rate: float | None,
    n_iter_no_change: int | None,
    seed: int,
    n_jobs: int | None,
    progress: Progress | None,
    max_constructed_features: int | None = None,
    pathways: tuple[bool, bool, bool] | None = None,
    has_blocks: bool = False,
    detects_clusters: bool = False,
    loss: tuple[str, float | None, float] | None = None,
    monotonic_directions: Sequence[int] = ...,
    random_formulas: bool = False,
) -> Fit:
    """`pathways` enables the linear, kernel ridge and tree learners, for ablation benchmarks.

    With `has_blocks`, the groups of `data` number blocks of rows, which take the folds in turn.
    With `detects_clusters`, noisy copies of a row are held out together.
    `loss` is a regression's loss name, quantile and Tweedie power.
    `random_formulas` replaces the GA's children by random formulas, for measuring it.
    """

@final
class Dependence:
    """A column is given by its index in the candidates."""

    @property
    def subject(self) -> tuple[int, bool] | None:
        """The column, and whether its number predicts the target of new subjects too."""

    @property
    def time_order(self) -> tuple[int, list[float], float | None, float] | None:
        """The column, its blocks' starts, the start of the level to carry, and the slope."""

    @property
    def last_level(self) -> float | None:
        """With a time order, the target's level in the last period."""

    @property
    def block_starts(self) -> list[int] | None:
        """Among the rows of positive weight, if consecutive rows leak each other's targets."""

    @property
    def cycles(self) -> list[tuple[int, list[str]]]:
        """Each date or time column, with its cycles: "day", "week", "month" or "year"."""

def detect_dependence(
    data: Dataset | Partitions, candidates: list[tuple[int, str]], /
) -> Dependence:
    """`candidates` has features in ascending order, each with its role.

    A role is "control", "ordinary", "identifier", "date" or "time".
    """

@final
class Rule:
    def __new__(
        cls,
        name: Literal["belpr", "belc"],
        *,
        alpha: float | None,
        beta: float | None,
        gamma: float,
        n_epochs: int,
        activation: Literal["tanh", "sigmoid", "identity"],
        thalamic: Literal["max", "min", "mean"],
    ) -> Rule: ...
    def fit(
        self, data: Dataset, *, seed: int, n_jobs: int | None, progress: Progress | None
    ) -> Fit: ...

# A stream's state besides its network: statistics by input, by class and in total.
type Memory = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]

@final
class Stream:
    """The immutable state of a rule between batches."""

    def __new__(cls, levels: Sequence[int], *, n_classes: int, seed: int) -> Stream: ...
    @staticmethod
    def resume(network: Network, memory: Memory | None, *, seed: int) -> Stream: ...
    def memory(self) -> Memory: ...
    def with_inputs(self, levels: Sequence[int], sources: Sequence[int | None]) -> Stream:
        """On other levels; each input is the earlier one that `sources` names, or a new one."""

    def learn(
        self,
        rule: Rule,
        X: Matrix,
        labels: list[int] | NDArray[np.uint32],
        weights: NDArray[np.float64] | None,
        /,
    ) -> Stream:
        """The stream after a batch. `weights` need not average 1."""

    def network(self) -> Network: ...
    def fit(self) -> Fit: ...

def available_threads() -> int: ...

type _Floats = NDArray[np.float64]

@type_check_only
class _Cortex:
    """The default trainer's steps, which the `probes.rs` files document."""

    def __new__(cls, data: Dataset, *, as_if_long: bool = False) -> _Cortex: ...
    def rows(self) -> _Floats: ...
    def category_means(self, without: tuple[int, int] | None, smoothing: float) -> _Floats: ...
    def direct_weights(self, ridge: float, is_exact: bool) -> list[_Floats]: ...
    def direct_scores(self) -> _Floats: ...
    def radial_weights(
        self, kernel: Kernel, batches: list[_Floats], is_exact: bool
    ) -> list[_Floats]: ...
    def left_out(self, kernel: Kernel, n_units: int, is_grouped: bool) -> tuple[_Floats, float]: ...
    def tree_scores(self) -> _Floats | None: ...
    def blend(self, members: list[_Floats], belief: Belief) -> list[list[float]]: ...

@type_check_only
class _Probes:
    """The core's inner steps, in a build with the `probes` feature. They trust their arguments'
    shapes, and `genes` is always individuals x genes. The operators draw from the seed's stream 0.
    """

    Cortex: type[_Cortex]

    def grow_tree(
        self,
        bins: NDArray[np.uint8],
        orders: list[int],
        sums: NDArray[np.int32],
        limits: tuple[int, float, float],
    ) -> list[tuple[int, int, int, int, float]]:
        """One tree's splits; see `src/learner/gbdt/probes.rs`."""

    def evaluate_loss(
        self, loss: tuple[str, float | None, float], scores: Any, targets: Any, weights: Any
    ) -> tuple[float, list[float], list[float]]:
        """The summed loss, the negative gradients and the hessians."""

    def simd_levels(self) -> list[str]:
        """The instruction sets that this machine can run; the first is the default."""

    def use_simd_level(self, name: str) -> None:
        """Switch the whole process to one of them."""

    def fitness(self, data: Dataset, genes: _Floats) -> _Floats:
        """Eq. 9 from the triangular factor, classes x individuals."""

    def select(self, genes: _Floats, fitness: _Floats, seed: int) -> _Floats: ...
    def cross(self, genes: _Floats, rate: float, seed: int) -> _Floats: ...
    def mutate(self, genes: _Floats, rate: float, reach: float, seed: int) -> _Floats: ...
    def evolve(
        self,
        fitness: Callable[[_Floats], _Floats],
        n_genes: int,
        settings: Settings,
        *,
        seed: int,
        stream: int,
        swarm: bool = False,
    ) -> tuple[list[float], list[list[float]]]:
        """The GA on any fitness: its best chromosome, and each generation's [best, mean].

        It uses the paper's operators, or the swarm's.
        """

probes: _Probes
