"""The published GA against the same search in NumPy, pygmo, pymoo and PyGAD, and on two threads.

    python benches/published_ga.py
    python benches/published_ga.py --sets iris --peers numpy

Each search evolves a population of 200 per class for 100 generations, on all of a set's rows, and
is timed from the unscaled matrix to the weights. Each time is followed by the final fitness (Eq. 9)
divided by its least-squares minimum, as a mean over the classes: 1 is a perfect search.
"""

import sys
import warnings
from functools import partial

import belrs
import common
import numpy as np
from sklearn.exceptions import ConvergenceWarning

POPULATION_SIZE, N_GENERATIONS, CROSSOVER_RATE, MUTATION_RATE = 200, 100, 0.8, 0.03
HEART_SETTINGS = {
    "population_size": 800,
    "n_generations": 700,
    "crossover_rate": 0.7,
    "mutation_rate": 0.02,
}


def build_problem(X, y):
    """The design matrix [S, A_th, 1] transposed, and a row of 0/1 targets for each class."""
    S = common.scale_to_unit_range(X)
    design = np.vstack([S.T, S.max(axis=1), np.ones(len(S))])
    return design, (y == np.unique(y)[:, None]).astype(float)


def compute_fitness(design, targets, genes):
    """Eq. 9 for chromosomes [w, b_o, v, b_a] of any batch shape, with one matrix product."""
    m = len(design) - 2
    net_weights = genes[..., m + 1 :].copy()
    net_weights[..., :m] -= genes[..., :m]
    net_weights[..., -1] -= genes[..., m]
    errors = (net_weights.reshape(-1, m + 2) @ design).reshape(*genes.shape[:-1], -1)
    errors -= targets
    return np.sqrt(np.einsum("...i,...i", errors, errors)) / design.shape[1]


def compute_fitness_ratio(X, y, genes):
    design, targets = build_problem(X, y)
    exact = np.linalg.lstsq(design.T, targets.T, rcond=None)[0]
    minimum = np.linalg.norm(exact.T @ design - targets, axis=1) / len(y)
    return np.mean(compute_fitness(design, targets, genes) / minimum)


# Each search takes X and y, and returns each class's best chromosome.
def search_with_belrs(X, y, evolve="weights", **settings):
    model = belrs.GABEL(evolve, random_state=0, **settings).fit(X, y)
    orbitofrontal = [model.orbitofrontal_weights_, model.orbitofrontal_bias_]
    return np.column_stack([*orbitofrontal, model.amygdala_weights_, model.amygdala_bias_])


def search_with_numpy(X, y):
    """The same operators, with every class and individual in one array."""
    design, targets = build_problem(X, y)
    fitness_function = partial(compute_fitness, design, targets[:, None])
    rng = np.random.default_rng(0)
    n_classes, n_genes = len(targets), 2 * len(design) - 1
    classes, pairs = np.arange(n_classes), np.arange(n_classes * POPULATION_SIZE // 2)
    genes = rng.uniform(-1, 1, (n_classes, POPULATION_SIZE, n_genes))
    scores = fitness_function(genes)
    for generation in range(N_GENERATIONS):
        best = classes, scores.argmin(axis=1)
        elite, elite_scores = genes[best], scores[best]

        # Roulette selection: class k's CDF spans [k, k + 1], so one searchsorted serves all.
        cdf = np.cumsum(1 / scores, axis=1)
        cdf = cdf / cdf[:, -1:] + classes[:, None]
        uniform_samples = rng.random(scores.shape) + classes[:, None]
        genes = genes.reshape(-1, n_genes)[np.searchsorted(cdf.ravel(), uniform_samples)]

        parents = genes.reshape(-1, 2, n_genes)
        gene = rng.integers(n_genes, size=len(pairs))
        blend_fraction = rng.random(len(pairs)) * (rng.random(len(pairs)) < CROSSOVER_RATE)
        shift = blend_fraction * (parents[pairs, 1, gene] - parents[pairs, 0, gene])
        parents[pairs, 0, gene] += shift
        parents[pairs, 1, gene] -= shift

        flat = genes.reshape(-1)
        mutated = rng.integers(flat.size, size=rng.binomial(flat.size, MUTATION_RATE))
        steps = rng.uniform(-1, 1, len(mutated))
        mutation_scale = (1 - generation / N_GENERATIONS) ** 2
        flat[mutated] += (np.sign(steps) - flat[mutated]) * np.abs(steps) * mutation_scale

        scores = fitness_function(genes)
        worst = classes, scores.argmax(axis=1)
        genes[worst], scores[worst] = elite, elite_scores
    return genes[classes, scores.argmin(axis=1)]


def search_per_class(evolve, X, y):
    design, targets = build_problem(X, y)
    n_genes = 2 * len(design) - 1
    return np.array(
        [evolve(partial(compute_fitness, design, target), n_genes) for target in targets]
    )


def run_pygmo_ga(fitness_function, n_genes):
    import pygmo

    # Its GA, `sga`, takes no batched fitness.
    class Problem:
        def fitness(self, genes):
            return [fitness_function(genes)]

        def get_bounds(self):
            return [-1] * n_genes, [1] * n_genes

    algorithm = pygmo.algorithm(
        pygmo.sga(gen=N_GENERATIONS, cr=CROSSOVER_RATE, m=MUTATION_RATE, seed=0)
    )
    return algorithm.evolve(pygmo.population(Problem(), POPULATION_SIZE, seed=0)).champion_x


def run_pymoo_ga(fitness_function, n_genes):
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.sbx import SBX
    from pymoo.operators.mutation.pm import PM
    from pymoo.optimize import minimize

    class BatchedProblem(Problem):
        def _evaluate(self, genes, out, *args, **kwargs):
            out["F"] = fitness_function(genes)

    operators = {
        "crossover": SBX(prob=CROSSOVER_RATE),
        "mutation": PM(prob=1, prob_var=MUTATION_RATE),
    }
    algorithm = GA(POPULATION_SIZE, eliminate_duplicates=False, **operators)
    # pymoo counts the starting population as a generation.
    termination = ("n_gen", N_GENERATIONS + 1)
    return minimize(
        BatchedProblem(n_var=n_genes, xl=-1.0, xu=1.0), algorithm, termination, seed=0
    ).X


def run_pygad_ga(fitness_function, n_genes):
    import pygad

    search = pygad.GA(
        fitness_func=lambda _, genes, __: 1 / fitness_function(genes),
        fitness_batch_size=POPULATION_SIZE,
        num_generations=N_GENERATIONS,
        sol_per_pop=POPULATION_SIZE,
        num_parents_mating=POPULATION_SIZE // 4,
        num_genes=n_genes,
        init_range_low=-1,
        init_range_high=1,
        crossover_probability=CROSSOVER_RATE,
        mutation_probability=MUTATION_RATE,
        random_seed=0,
        suppress_warnings=True,
    )
    search.run()
    return search.best_solution(search.last_generation_fitness)[0]


LIBRARIES = {"pygmo": run_pygmo_ga, "pymoo": run_pymoo_ga, "pygad": run_pygad_ga}
PEERS = {"numpy": search_with_numpy} | {
    k: partial(search_per_class, v) for k, v in LIBRARIES.items()
}


def measure_search(search, X, y):
    """Milliseconds, and the ratio of the fitness to its minimum."""
    solutions = []
    seconds = common.measure_median_seconds(lambda: solutions.append(search(X, y)), duration=0.3)
    return 1e3 * seconds, compute_fitness_ratio(X, y, solutions[0])


def compare_peers(sets, peers):
    searches = {"belrs": search_with_belrs} | {name: PEERS[name] for name in peers}
    libraries = [name for name in peers if name in LIBRARIES]
    peer_groups = {"numpy": ["numpy"] * ("numpy" in peers), "fastest library": libraries}
    peer_groups = {title: names for title, names in peer_groups.items() if names}
    for name in libraries:  # Warm up, so that the timings exclude imports.
        LIBRARIES[name](lambda genes: 1 + np.abs(genes).sum(axis=-1), 3)

    times, ratios = [], []
    for name, (X, y) in sets.items():
        print(name, file=sys.stderr)
        results = {title: measure_search(search, X, y) for title, search in searches.items()}
        ms = {title: result[0] for title, result in results.items()}
        speedups = [min(map(ms.get, names)) / ms["belrs"] for names in peer_groups.values()]
        times.append([name, *ms.values(), *speedups])
        ratios.append([ratio for _, ratio in results.values()])

    def format_row(values, fitness_ratios):
        name, *values = values
        cells = [
            f"{common.format_number(t)} ({q:.2f})"
            for t, q in zip(values, fitness_ratios, strict=False)
        ]
        return [name, *cells, *values[len(cells) :]]

    overall = ["geometric mean (median)", *common.make_geometric_mean_row(times)[1:]]
    common.print_table(
        "Fit in ms (fitness / its minimum)",
        ["set", *searches, *(f"{title} / belrs" for title in peer_groups)],
        [
            *map(format_row, times, ratios, strict=True),
            format_row(overall, np.median(ratios, axis=0)),
        ],
    )


def compare_threads(sets):
    runs = [(name, data, {}) for name, data in sets.items()]
    if "heart" in sets:
        runs.append(("heart, 800 x 700", sets["heart"], HEART_SETTINGS))
    rows = []
    for name, data, settings in runs:
        fits = [partial(search_with_belrs, *data, n_jobs=n_jobs, **settings) for n_jobs in (1, 2)]
        serial_ms, parallel_ms = (1e3 * common.measure_median_seconds(fit) for fit in fits)
        rows.append([name, serial_ms, parallel_ms, serial_ms / parallel_ms])
    common.print_table("Fit in ms, by threads", ["set", "one", "two", "one / two"], rows)


def main():
    parser = common.create_parser(__doc__)
    common.add_data_arguments(parser)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # The table shows each final fitness.
    files = common.find_sets(args.paths, args.sets)
    sets = {name: common.read_matrix(file) for name, file in files.items()}
    print(common.describe_environment(*args.peers))
    compare_peers(sets, args.peers)
    compare_threads(sets)


if __name__ == "__main__":
    main()
