# The outputs of each step before the pages.
RESULTS = {
    "design": rules.design.output if "design" in study.steps else [],
    "preprocess": expand(rules.preprocess.output, plate=study.plates or [""]) if "preprocess" in study.steps else [],
    "segment": [*SEGMENTS, "images.csv"],
    "features": expand(rules.features.output, batch=study.batches or [""]) if "features" in study.steps else [],
    "profiles": rules.profiles.output,
    "labels": rules.labels.output,
    "distance": [*expand(rules.distance.output, metric=METRICS), *(rules.distance_sample.output if EXPLORED else [])],
    "cluster": [*rules.cluster.output, *rules.cluster.input.shards],
    "mds": [*rules.mds.output, *rules.mds.input.shards],
    "cv": [*rules.cv.output, *rules.cv.input.shards],
    "train": rules.train.output,
    "differential": rules.differential.output,
    "predict": [*PREDICTIONS, *DRIFT, *(rules.validate.output if IS_VALIDATED else [])],
    "gates": rules.gates.output,
    "time_course": rules.time_course.output,
    "track": TRACK_RESULTS,
    "screen": rules.screen.output,
}
RESULTS["features"] += [SPOT_SCALES] if SPOTS and SPOT_SCALES else []

jobs = declare_jobs(
    "label_page",
    "label_page",
    keys=[*IMAGE_KEYS, "title", "seed", "cv.group"],
    excluded_keys=["images.masks"],
    resources="label",
)


rule label_page:
    """Write the labelling page."""
    input:
        jobs.trigger,
        segments=SEGMENTS,
        spots=SPOTS,
        samples=study.get_sample_paths(),
        labels=LABELLED if HAS_LABEL_FILE else [],
        attached=ATTACHED,
        fields=FIELDS,
    output:
        page="label.html",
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
        "../scripts/label_page.py"


jobs = declare_jobs(
    "report",
    "report",
    keys=list(study.plan.settings),
    params=lambda: {"record": study.record},
    resources="report",
)


rule report:
    """Write the report from the other steps' outputs."""
    input:
        jobs.trigger,
        results=[path for step in study.steps for path in RESULTS.get(step, [])],
        segments=SEGMENTS,
    output:
        page="report.html",
        figures=directory("report"),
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
        "../scripts/report.py"
