HAS_LABEL_FILE = bool(study.config.images and study.config.images.labels)
LINK_KEYS = ["track.max_gap", "track.max_distance", "track.divisions"]

jobs = declare_jobs(
    "labels",
    "labels",
    keys=["seed", "images.labels", "platemap", "screen.exclude", "train.label", "train.unit", "train.exclude"]
    + (LINK_KEYS if HAS_LABEL_FILE else []),
)


rule labels:
    """Collect the labelled samples, from a label file, a column of the table or the plate map."""
    input:
        jobs.trigger,
        samples=study.get_sample_paths(study.config.train.unit),
        segments=SEGMENTS if HAS_LABEL_FILE else [],
        fields=FIELDS,
    output:
        **name_tables("labels", "attached", "unmatched") if HAS_LABEL_FILE else {},
        samples="labels/samples.parquet",
        facts="labels/facts.json",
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
        "../scripts/labels.py"
