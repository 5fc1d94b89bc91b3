jobs = declare_jobs(
    "preprocess",
    "preprocess_table",
    name="preprocess",
    keys=["table", "preprocess.log", "predict.model"],
    params=lambda: {"named_columns": study.config.named_columns},
)


rule preprocess:
    """Read the table, join its sample sheet and take logarithms."""
    input:
        jobs.trigger,
    output:
        table="preprocess/table.parquet",
        columns="preprocess/columns.csv",
        annotations="preprocess/feature_annotations.csv",
        facts="preprocess/facts.json",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **READING_A_TABLE,
    localrule: IS_SMALL
    conda:
        ENV
    script:
        "../scripts/preprocess_table.py"


jobs = declare_jobs("features", "features_table", name="features", keys=["predict.model"])


rule features:
    """Drop the constant and empty columns, and normalize read counts."""
    input:
        jobs.trigger,
        table=rules.preprocess.output.table,
        facts=rules.preprocess.output.facts,
    output:
        features="features/table.parquet",
        dropped="preprocess/dropped.csv",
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
        "../scripts/features_table.py"
