"""The columns of ``results.csv`` in words."""

_SCORES = {
    "l1": "L1 error",
    "transfer": "transfer error",
    "distance": "reward distance",
    "mse": "transition MSE",
    "emission_mse": "emission MSE",
    "fisher_error": "Fisher error",
    "significant": "share of tests with p < 0.05",
    "major_significant": "share of tests of major with p < 0.05",
    "p_value": "p-value",
    "effect_coverage": "coverage of the effects",
}
_REFERENCES = {
    "shares": "visit shares",
    "uniform": "uniform guess",
    "floor": "Bayes floor",
    "unchanged": "nothing changes",
    "counts": "counting",
    "world": "the world",
    "near_world": "near the world",
    "prior": "no data",
    "true": "true model",
    "paper": "the paper's",
    "search": "grid search",
    "ceiling": "true weights",
    "in_sample": "paper's method, in sample",
    "in_sample_random": "the same, random labels",
    "majority": "largest class",
    "null": "false alarms, with no effect",
}


def score_name(score: str) -> str:
    return _SCORES.get(score, score.replace("auroc", "AUROC").replace("_", " "))


def reference_name(score: str, reference: str) -> str:
    """Name a column such as ``l1_shares``, which stands beside the score ``l1``."""
    suffix = reference.removeprefix(f"{score}_")
    if suffix == "paper" and score != "mse":  # for MSE it is the paper's own figure
        return "paper's method, held out"
    return _REFERENCES.get(suffix, suffix.replace("_", " "))
