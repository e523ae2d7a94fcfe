"""Diagnose breast tumours from 30 unscaled measurements, then compare with two familiar models."""

import belrs
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

data = load_breast_cancer()
X, y = data.data, data.target_names[data.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)

model = belrs.GABEL(random_state=0).fit(X_train, y_train)

print(f"Accuracy on {len(y_test)} held-out tumours: {model.score(X_test, y_test):.1%}")
label, probability = model.predict(X_test)[0], model.predict_proba(X_test)[0].max()
print(f"The first is {label}, with probability {probability:.3f}")
top_features = data.feature_names[model.feature_importances_.argsort()[::-1][:3]]
print(f"The most important features: {', '.join(top_features)}\n")

models = {
    "GABEL": belrs.GABEL(),
    "published network": belrs.GABEL(evolve="swarm"),
    "scaled SVC": make_pipeline(StandardScaler(), SVC()),
    "boosted trees": HistGradientBoostingClassifier(),
}
print(belrs.compare(models, X, y, n_trials=10, random_state=0))
