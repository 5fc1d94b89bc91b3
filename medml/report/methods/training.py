"""Cross-validation and the saved model."""

from collections.abc import Iterator

from medml.report.formatting import format_count, format_number, format_params, join_names
from medml.report.headline import describe_qualifiers, format_estimate
from medml.report.names import (
    SCALING_NAMES,
    capitalize_name,
    get_model_name,
    pluralize_noun,
)
from medml.report.results import Results
from medml.report.scores import WEIGHTED_ERROR, describe_final_model, describe_validation, get_primary_score
from medml.report.sections.differential import describe_tests


def describe_training(results: Results) -> Iterator[str]:
    summary, noun = results.get_summary("cv"), results.model_noun
    if not summary:
        if model := results.model:
            yield (
                f"{capitalize_name(pluralize_noun(noun))} were scored by a saved model ({get_model_name(model['name'])}"
                f", {format_params(model['setting'])}), trained on {format_count(model['samples'], 'sample')}."
            )
        if results.get_summary("validation"):
            yield f"Performance was estimated by {describe_validation(results, 'validation')}."
            yield from _describe_scores(results, "validation")
        return
    models, classes = summary["models"], summary["classes"]
    target = format_count(len(classes), "class") if classes else "a numeric label"
    weights = ", with classes weighted equally in fitting" if classes and summary["weights"] != "none" else ""
    features = format_count(summary["features"], f"{SCALING_NAMES[summary['scale']]} feature")
    yield (
        f"{join_names(map(get_model_name, models), 20)} {'were' if len(models) > 1 else 'was'} trained to predict "
        f"{target} from {features}, using {format_count(summary['samples'], f'labelled {noun}')}{weights}."
    )
    scaling = "scaling" if summary["scale"] != "none" else None
    selection = f"selection of {summary['select']} features by F-test" if summary["select"] else None
    counts = "the normalisation of counts" if results.get_summary("preprocess").get("counts") else None
    model_choice = "the choice of model" if len(models) > 1 else None
    fitted_steps = join_names(filter(None, ["Imputation", counts, scaling, selection, "tuning", model_choice]))
    yield f"Performance was estimated by {describe_validation(results)}."
    yield f"{fitted_steps} used training data only, with {summary['inner_folds']} inner folds."
    criteria = {"weighted error": WEIGHTED_ERROR, "error": "1 − accuracy"}
    yield f"Tuning minimised {criteria.get(summary['error'], f'the {summary["error"]}')}."
    yield from summary["caps"]
    yield from _describe_scores(results, "cv")
    if p := summary["best"].get("p_permutation"):
        permutations = format_count(summary["permutations"], "permutation")
        yield f"A test with {permutations} of the labels gave p = {format_number(p)}."
    if names := [get_model_name(name) for name, model in models.items() if model["compare_only"]]:
        yield f"{join_names(names)} served for comparison, and could not be selected."
    yield f"The final model was {describe_final_model(results)}."
    if size := results.model.get("max_library_size"):
        yield f"Because the library size went with the label, the model subsamples each library to {size:,.0f} reads."
    if differential := results.get_summary("differential"):
        yield describe_tests(differential, bool(classes))
    if len(results.get_table("train/odds_ratios.csv")):
        errors = "" if summary["group"] == "sample" else f", with standard errors clustered by {summary['group']}"
        yield f"Odds ratios are from unpenalized logistic regression, with Wald intervals{errors}."


def _describe_scores(results: Results, step: str) -> Iterator[str]:
    summary, score = results.get_summary(step), get_primary_score(results, step)
    groups = pluralize_noun(results.model_noun if summary["group"] == "sample" else summary["group"])
    interval = f"95% interval {score.interval}, from resampling {groups}"
    yield f"{capitalize_name(score.name)} was {score.format_value(score.value)} ({interval})."
    yield from describe_qualifiers(summary)
    if summary["classes"]:
        area = "The AUC" if summary["positive_class"] else "The mean one-vs-rest AUC"
        method = "DeLong's method" if summary["group"] == "sample" else "Obuchowski's method for clustered data"
        brier = format_number(summary["best"]["brier"])
        yield f"{area} was {format_estimate(summary, 'auc')}, by {method}, and the Brier score {brier}."
