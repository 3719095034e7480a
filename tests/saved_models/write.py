"""Writes a model file of each learner, with its answers, for a new version of the format.

Run ``python tests/saved_models/write.py`` once after raising FORMAT_VERSION. The files of earlier
versions are never written again: they show that old files still load and mean the same.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import dtree
from dtree.storage.state import FORMAT_VERSION

FOLDER = Path(__file__).parent
LEARNERS = {
    "DecisionTreeClassifier": {"pruning": "cv", "class_weight": {"dry": 2}},
    "DecisionTreeRegressor": {"max_depth": 3},
    "ID3Classifier": {"max_depth": 2, "shrinkage": "auto"},
    "C45Classifier": {"pruning": dtree.pruning.ErrorBased(confidence=0.1)},
    "LinearTreeRegressor": {},
    "OptimizedTreeClassifier": {"max_depth": 3, "min_evidence": 0},
    "OptimizedTreeRegressor": {"max_leaf_nodes": 6, "effort": "thorough", "min_evidence": 0},
    "ObliqueTreeClassifier": {"max_depth": 3},
    "ObliqueTreeRegressor": {"max_depth": 3},
}


def rows(at=range(200, 216), woods=("ash", "elm", "青绿", None, "unseen")):
    at = np.array(at)
    return pd.DataFrame(
        {
            "length": np.where(at % 11 == 5, np.nan, at * 37 % 101 / 10),
            "width": at * 53 % 89 / 10,
            "wood": np.array(woods, object)[at % len(woods)],
            "felled": np.datetime64("2024-01-01") + at * 7 % 60,
        }
    )


def expected_answers(folder):
    return json.loads((folder / "answers.json").read_text())


def main():
    folder = FOLDER / f"version-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    X = rows(range(200), ("ash", "elm", "青绿", "ash", "elm", "青绿", None))
    score = X["length"].fillna(5) - X["width"] + 6 * (X["wood"] == "elm")
    score += 3 * (X["felled"] > "2024-02-10")
    labels = np.array(["dry", "fair", "wet"])[np.digitize(score, [1, 5])]
    answers = {}
    for name, parameters in LEARNERS.items():
        is_classifier = name.endswith("Classifier")
        model = getattr(dtree, name)(**parameters).fit(X, labels if is_classifier else score)
        model.save(folder / f"{name}.dtree")
        methods = ["predict", "predict_proba"] if is_classifier else ["predict"]
        answers[name] = {method: getattr(model, method)(rows()).tolist() for method in methods}
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
