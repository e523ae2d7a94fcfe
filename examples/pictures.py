"""Plot both modes of GABEL on two moons, and save pictures.png. Needs the extra `plot`.

The published network is almost linear; the default's kernel ridge and trees fit curved boundaries.
"""

import belrs
import matplotlib.pyplot as plt
from belrs.plot import fitness_curve
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import train_test_split

X, y = make_moons(1_000, noise=0.2, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)

figure, rows = plt.subplots(2, 3, figsize=(13, 8), layout="constrained")
for evolve, (boundary, confusion, fitness) in zip(["weights", "cortex"], rows, strict=True):
    model = belrs.GABEL(evolve, random_state=0).fit(X_train, y_train)

    DecisionBoundaryDisplay.from_estimator(
        model, X, response_method="predict", grid_resolution=400, eps=0.2, alpha=0.25, ax=boundary
    )
    boundary.scatter(*X_test.T, c=y_test, s=16, edgecolors="black", linewidths=0.5)
    boundary.set_title(f'GABEL(evolve="{evolve}")')

    ConfusionMatrixDisplay.from_estimator(
        model, X_test, y_test, cmap="Blues", colorbar=False, ax=confusion
    )
    confusion.set_title(f"{model.score(X_test, y_test):.1%} of held-out points")

    fitness_curve(model, ax=fitness).set_title("GA fitness")

figure.savefig("pictures.png", dpi=120)
print("Saved pictures.png")
