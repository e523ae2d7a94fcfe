"""`evolve="swarm"` against the published GA, the exact minimum and pygmo's particle swarms.

    python benches/papers_swarm.py
    python benches/papers_swarm.py --sets iris

Accuracy is the mean over stratified 70/30 splits. The searches are timed as in published_ga.py, and
each time is followed by the final fitness / its minimum. pygmo's `pso` evaluates one individual
per call, and `pso_gen` a whole generation.
"""

import sys
import warnings
from functools import partial

import belrs
import common
import numpy as np
import pygmo
from published_ga import (
    N_GENERATIONS,
    POPULATION_SIZE,
    measure_search,
    search_per_class,
    search_with_belrs,
)
from rules import accuracy
from sklearn.exceptions import ConvergenceWarning

MODES = {"weights": {"evolve": "weights"}, "swarm": {"evolve": "swarm"}, "exact": {"n_units": 0}}


def run_pygmo_swarm(fitness_function, n_genes, batched):
    class Problem:
        def fitness(self, genes):
            return [fitness_function(genes)]

        def batch_fitness(self, genes):
            return fitness_function(genes.reshape(-1, n_genes))

        def get_bounds(self):
            return [-1] * n_genes, [1] * n_genes

    swarm = (pygmo.pso_gen if batched else pygmo.pso)(gen=N_GENERATIONS, seed=0)
    if batched:
        swarm.set_bfe(pygmo.bfe(pygmo.member_bfe()))
    return (
        pygmo.algorithm(swarm)
        .evolve(pygmo.population(Problem(), POPULATION_SIZE, seed=0))
        .champion_x
    )


SEARCHES = {
    "swarm": partial(search_with_belrs, evolve="swarm"),
    "weights": search_with_belrs,
    "pso": partial(search_per_class, partial(run_pygmo_swarm, batched=False)),
    "pso_gen": partial(search_per_class, partial(run_pygmo_swarm, batched=True)),
}


def main():
    parser = common.create_parser(__doc__)
    common.add_data_arguments(parser)
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(common.describe_environment("pygmo"))

    accuracies, searches, ratios = {}, [], []
    for name, file in common.find_sets(args.paths, args.sets).items():
        print(name, file=sys.stderr)
        X, y = common.read_matrix(file)
        accuracies[name] = [accuracy(partial(belrs.GABEL, **mode), X, y) for mode in MODES.values()]
        results = [measure_search(search, X, y) for search in SEARCHES.values()]
        searches.append(
            [
                name,
                *(
                    f"{common.format_number(ms)} ({fitness_ratio:.3f})"
                    for ms, fitness_ratio in results
                ),
            ]
        )
        swarm, weights, *peers = (ms for ms, _ in results)
        ratios.append([name, swarm / weights, *(peer / swarm for peer in peers)])

    accuracies["mean"] = np.mean(list(accuracies.values()), axis=0)
    rows = [[name, *(f"{value:.1f}" for value in row)] for name, row in accuracies.items()]
    common.print_table("Mean accuracy", ["set", *MODES], rows)
    common.print_table("Fit in ms (fitness / its minimum)", ["set", *SEARCHES], searches)
    header = ["set", "swarm / weights", "pso / swarm", "pso_gen / swarm"]
    common.print_table("Ratios of time", header, [*ratios, common.make_geometric_mean_row(ratios)])


if __name__ == "__main__":
    main()
