import re

from medml.config.cell_conflicts import uses_controls, uses_predictions

GATE_SHARDS = list(study.batches) or ["table"]
HAS_GATES = study.config.gates or study.config.cell_cycle
CELL_FLAGS = expand("gates/cells/{shard}.parquet", shard=GATE_SHARDS) if HAS_GATES else []
CELL_FILTER = expand("gates/filter/{shard}.parquet", shard=GATE_SHARDS) if study.config.profiles.filter else []
# Gates wait for the model, and depend on the plate map, only if their expressions need them.
IS_CELL_MODEL = "predict" in study.steps and study.config.train.unit == "sample"
GATED_PREDICTIONS = PREDICTIONS if IS_CELL_MODEL and uses_predictions(study.config) else []
HAS_CONTROLS = uses_controls(study.config) and "profiles" in study.steps
HIT_KEYS = ["screen.readouts", "screen.primary", "screen.direction", "screen.min_effect", "screen.fdr"]

jobs = declare_jobs(
    "gates",
    "gates",
    keys=["gates", "cell_cycle", *(["platemap", "profiles", "screen", "table.class_counts"] if HAS_CONTROLS else ["profiles.filter"])],
    excluded_keys=HIT_KEYS if HAS_CONTROLS else [],
    params=lambda: {"has_controls": HAS_CONTROLS},
    input_selectors=GATED_PREDICTIONS,
)


rule gates:
    """Estimate the thresholds of the gates, and flag each cell."""
    input:
        jobs.trigger,
        samples=study.get_sample_paths(),
        fields=FIELDS,
        predictions=GATED_PREDICTIONS,
        drift=DRIFT if GATED_PREDICTIONS else [],
    output:
        **name_tables("gates", "thresholds", "summary", "histograms"),
        flags=CELL_FLAGS,
        filter=CELL_FILTER,
        examples="gates/samples.parquet",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **request_resources(scale_by_all_inputs(0.3), scale_by_all_inputs(0.002)),
    localrule: IS_SMALL
    conda:
        ENV
    script:
        "../scripts/gates.py"
