"""Display names of models, methods and readouts, and string operations on names."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

MODEL_NAMES = {
    "best": "Chosen in each fold",
    "lasso": "Lasso",
    "least_squares": "Least squares",
    "ridge": "Ridge",
    "lda": "LDA",
    "logistic": "Logistic regression",
    "svm_linear": "Linear SVM",
    "knn": "Nearest neighbours",
    "svm_rbf": "RBF SVM",
    "svm_poly": "Polynomial SVM",
    "kernel_least_squares": "Kernel least squares",
    "forest": "Random forest",
    "ensemble": "Ensemble",
}
SCALING_NAMES = {"zscore": "z-scored", "robust": "robustly scaled", "none": "unscaled"}
METHOD_NAMES = {
    **{linkage: f"{linkage} linkage" for linkage in ("single", "complete", "average", "centroid")},
    "ward": "Ward linkage",
    "kmeans": "k-means",
    "spanning_tree": "minimum spanning tree",
    "neighbour_joining": "neighbour joining",
    "classical": "classical MDS",
    "metric": "metric MDS",
    "nonmetric": "non-metric MDS",
}
_IRREGULAR_PLURALS = {"nucleus": "nuclei", "virus": "viruses", "mouse": "mice"}
_LAYOUT_NOUNS = ("block", "group", "series", "set", "name", "id", "")  # column names that name no kind of treatment

type Run = Mapping[str, Any]  # the summary of one clustering, tree or embedding


def get_model_name(model: str) -> str:
    return MODEL_NAMES.get(model, model)


def get_run_name(run: Run) -> str:
    """Return the method and metric of a run, such as 'average linkage, pearson'."""
    method = METHOD_NAMES.get(run["method"]) or run["method"]
    return method if run["metric"] == "given" else f"{method}, {run['metric'].replace('_', ' ')}"


def get_readout_name(readout: str) -> str:
    if readout.startswith("fraction_"):
        return f"{readout.removeprefix('fraction_')} fraction"
    return "cell count" if readout == "count" else readout


def pluralize_noun(noun: str) -> str:
    prefix, separator, word = noun.rpartition(" ")
    if word.lower() in _IRREGULAR_PLURALS:
        return prefix + separator + word[0] + _IRREGULAR_PLURALS[word.lower()][1:]
    if word.endswith(("ss", "ch", "sh", "x")):
        return f"{noun}es"
    return noun if word.endswith("s") else re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"


def derive_treatment_noun(column: str, has_doses: bool) -> str:
    """Return the noun for the values of a plate map's `column`: 'gene' for 'Metadata_gene_symbol'."""
    noun = re.sub(r"(?i) (id|name|symbol)$", "", column.removeprefix("Metadata_").replace("_", " "))
    if noun.lower() in _LAYOUT_NOUNS:
        return "compound" if has_doses else "treatment"
    return noun


def sort_names(names: Iterable[str]) -> list[str]:
    """Sort text alphabetically, then integers by value."""
    return sorted(names, key=lambda name: (len(name) * name.isdigit(), name))


def capitalize_name(name: str) -> str:
    """Convert the first character to upper case and, unlike `str.capitalize`, keep the case of the others."""
    return name[:1].upper() + name[1:]


def truncate_name(name: str, max_length: int) -> str:
    """Return one printable line, elided in the middle because names often differ only in their suffix."""
    name = "".join(character if character.isprintable() else " " for character in str(name))
    return name if len(name) <= max_length else f"{name[: max_length // 2]}…{name[len(name) - (max_length - 1) // 2 :]}"
