MODELS = {entry.name: entry for entry in study.config.train.applicable_models}
# Their jobs start first, so that no core is idle while the last one runs.
SLOW_MODELS = ["logistic", "knn", "svm_rbf", "svm_poly", "kernel_least_squares", "forest", "ensemble"]
IS_TRAINED = not study.config.predict.model
IS_CLASSIFICATION = study.config.train.task == "classification"
LEARNING_KEYS = ["seed", "cv", "train", "table.features"]
HAS_ODDS_RATIOS = any(entry.penalty == "none" for entry in MODELS.values())
ATTACHED = "labels/attached.csv" if HAS_LABEL_FILE else []
CLASS_TABLES = ["roc", "classes", "confusion", "calibration", "decision_curve"]
# Treatments are grouped by the column that `profiles` inferred: a gene or a compound.
PROFILE_FACTS = "profiles/facts.json" if study.config.train.unit == "treatment" else []
# A model of a table's rows reads its raw counts, its batch and its features' names from `preprocess`.
HAS_TABLE_ROWS = bool(study.config.table) and study.config.train.unit == "sample"
TABLE_INPUTS = {"table": "preprocess/table.parquet", "table_facts": "preprocess/facts.json"} if HAS_TABLE_ROWS else {}
ANNOTATIONS = "preprocess/feature_annotations.csv" if study.config.table else []
# The settings that a model's features depend on. Of `images`, it only matters whether there are any.
FEATURE_KEYS = ["images.path", "preprocess", "segment.diameter", "train.unit"]
FEATURE_KEYS += [] if study.config.train.unit == "sample" else ["screen.normalize"]

jobs = declare_jobs("cv", "cv_folds", keys=LEARNING_KEYS, excluded_keys=["train.models"])


rule cv_folds:
    """Encode the labelled samples, test them for leakage and assign the folds, once for all models."""
    input:
        jobs.trigger,
        **TABLE_INPUTS,
        samples=LABELLED,
        profile_facts=PROFILE_FACTS,
    output:
        experiment="cv/experiment.npz",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **LEARNING_FROM_LABELS,
    localrule: IS_SMALL
    priority: CRITICAL_PATH
    conda:
        ENV
    script:
        "../scripts/cv_folds.py"


jobs = declare_jobs(
    "cv",
    "cv_model",
    name="cv_{model}",
    wildcards=[{"model": model} for model in MODELS],
    keys=LEARNING_KEYS,
    excluded_keys=["train.models"],
    params=lambda model: {"model": MODELS[model].model_dump()},
    modules=lambda model: [f"medml.learn.models.{MODELS[model].model}"],
)


rule cv_model:
    """Cross-validate one model, tuning it inside each fold."""
    input:
        jobs.trigger,
        experiment=rules.cv_folds.output.experiment,
    output:
        shard="cv/parts/{model}.npz",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **LEARNING_FROM_LABELS,
    priority: lambda wildcards: CRITICAL_PATH + (MODELS[wildcards.model].model in SLOW_MODELS)
    conda:
        ENV
    script:
        "../scripts/cv_model.py"


jobs = declare_jobs("cv", "cv", keys=LEARNING_KEYS, excluded_keys=["train.models"], input_selectors=list(MODELS))


rule cv:
    """Score all models, and the choice among them."""
    input:
        jobs.trigger,
        experiment=rules.cv_folds.output.experiment,
        attached=ATTACHED,
        annotations=ANNOTATIONS,
        shards=expand(rules.cv_model.output.shard, model=MODELS),
    output:
        **name_tables("cv", "predictions", "summary", "choices", "complexity", "learning_curve", "paths"),
        **name_tables("cv", "selected_features", "single_features"),
        **name_tables("cv", *CLASS_TABLES, "boundaries", "boundary_points") if IS_CLASSIFICATION else {},
        **name_tables("cv", "permutations") if study.config.cv.permutations else {},
        choice_archive="cv/choices.npz",
        facts="cv/facts.json",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **FILE_BY_FILE,
    localrule: IS_SMALL
    priority: CRITICAL_PATH
    conda:
        ENV
    script:
        "../scripts/cv.py"


jobs = declare_jobs("train", "train", keys=LEARNING_KEYS + FEATURE_KEYS, excluded_keys=["train.models"], input_selectors=HAS_ODDS_RATIOS)


rule train:
    """Fit the chosen model to all labels."""
    input:
        jobs.trigger,
        experiment=rules.cv_folds.output.experiment,
        choice_archive=rules.cv.output.choice_archive,
        fields=FIELDS,
        annotations=ANNOTATIONS,
    output:
        **name_tables("train", "odds_ratios") if HAS_ODDS_RATIOS else {},
        model="train/model.npz",
        fold_models="train/fold_models.npz",
        coefficients="train/coefficients.csv",
        facts="train/facts.json",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **LEARNING_FROM_LABELS,
    localrule: IS_SMALL
    priority: CRITICAL_PATH
    conda:
        ENV
    script:
        "../scripts/train.py"


jobs = declare_jobs("differential", "differential", keys=["cv.group", "train.task", "train.features"])


rule differential:
    """Test each feature for a difference between the classes."""
    input:
        jobs.trigger,
        samples=LABELLED,
        table_facts="preprocess/facts.json",
        annotations=ANNOTATIONS,
        coefficients=rules.train.output.coefficients,
    output:
        **name_tables("differential", "features", "heat_map"),
        facts="differential/facts.json",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **FILE_BY_FILE,
    localrule: IS_SMALL
    conda:
        ENV
    script:
        "../scripts/differential.py"


# Each prediction job's name, with its sample tables and their predictions. A rule's number of outputs cannot depend on
# a wildcard, so each plate has a rule.
if study.config.images and study.config.train.unit == "sample":
    SCORED = {
        plate: {f"features/{batch}.parquet": f"predict/{batch}.parquet" for batch in batches}
        for plate, batches in study.plates.items()
    }
elif study.config.train.unit == "sample":
    # Before constant columns are dropped: in a few new rows, any feature may be constant.
    SCORED = {"table": {"preprocess/table.parquet": "predict/predictions.csv"}}
else:
    SCORED = {"table": dict.fromkeys(study.get_sample_paths(study.config.train.unit), "predict/predictions.csv")}
PREDICTIONS = [path for paths in SCORED.values() for path in paths.values()]
DRIFT = expand("drift/{plate}.json", plate=SCORED)

for plate, paths in SCORED.items():
    rule_name = "predict" if plate == "table" else f"predict_{plate.replace('-', '_')}"
    jobs = declare_jobs("predict", "predict", rule_name, keys=["predict", *FEATURE_KEYS], input_selectors=paths)


    rule:
        """Score every nucleus of a plate, or every row of a table of samples, wells or treatments."""
        input:
            jobs.trigger,
            model="train/model.npz" if IS_TRAINED else [],
            fold_models="train/fold_models.npz" if IS_TRAINED else [],
            samples=list(paths),
            # They give the scale of the images, which a model of another study must match.
            segments=[] if IS_TRAINED else expand("segment/{batch}.zip", batch=study.plates.get(plate, [])),
        output:
            predictions=list(paths.values()),
            drift=f"drift/{plate}.json",
        params:
            spec=jobs.spec,
        log:
            jobs.log,
        name:
            rule_name
        resources:
            **FILE_BY_FILE,
        localrule: IS_SMALL
        priority: CRITICAL_PATH
        conda:
            ENV
        script:
            "../scripts/predict.py"


IS_VALIDATED = not IS_TRAINED and study.config.has_labels
VALIDATION_KEYS = ["seed", "predict", "cv.group", "train.exclude", "train.positive_class", *FEATURE_KEYS]
jobs = declare_jobs("predict", "validate", wildcards=[{}] if IS_VALIDATED else [], keys=VALIDATION_KEYS)


rule validate:
    """Score a saved model of another study against the labels of this one."""
    input:
        jobs.trigger,
        **TABLE_INPUTS,
        samples=LABELLED,
        attached=ATTACHED,
        # No score is written for images whose scale `predict` refuses.
        drift=DRIFT,
    output:
        **name_tables("validation", "predictions", "summary", *CLASS_TABLES),
        facts="validation/facts.json",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **FILE_BY_FILE,
    localrule: IS_SMALL
    conda:
        ENV
    script:
        "../scripts/validate.py"
