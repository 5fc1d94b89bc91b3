BATCHES = [{"batch": batch} for batch in study.batches]
SEGMENT_KEYS = [*IMAGE_KEYS, "segment.diameter", "segment.cells"]
SPOT_KINDS = study.config.segment.spots.values()

jobs = declare_jobs("preprocess", "compile_kernels")


rule compile_kernels:
    """Fill numba's cache."""
    input:
        jobs.trigger,
    output:
        kernels="preprocess/kernels.json",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **request_resources(use_constant(0), use_constant(0)),
    conda:
        ENV
    script:
        "../scripts/compile_kernels.py"


jobs = declare_jobs(
    "preprocess",
    "preprocess",
    name="preprocess_{plate}",
    wildcards=[{"plate": plate} for plate in study.plates],
    keys=[*IMAGE_KEYS, "preprocess.illumination", "segment.diameter"],
    excluded_keys=ANNOTATION_KEYS,
    signatures=lambda plate: [batch.image_signatures for batch in list_plate_batches(plate)],
    resources="segmentation",
)


rule preprocess:
    """Estimate a plate's nucleus diameter, flat fields and backgrounds from a sample of its fields."""
    input:
        jobs.trigger,
        kernels=rules.compile_kernels.output.kernels,
        sources=lambda wildcards: [ancient(batch.sources) for batch in list_plate_batches(wildcards.plate)],
    output:
        estimate="preprocess/{plate}.npz",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **request_resources(use_constant(2000), use_constant(0)),
    conda:
        ENV
    script:
        "../scripts/preprocess.py"


jobs = declare_jobs(
    "segment",
    "segment",
    name="segment_{batch}",
    wildcards=BATCHES,
    keys=SEGMENT_KEYS,
    excluded_keys=["images.labels", "images.interval"],
    signatures=lambda batch: [study.batches[batch].image_signatures, study.batches[batch].mask_signatures],
    resources="segmentation",
)


rule segment:
    """Find the nuclei and cells in a batch of fields. On a cluster, one submission also measures them."""
    input:
        jobs.trigger,
        estimate=get_plate_estimate,
        sources=lambda wildcards: ancient(study.batches[wildcards.batch].sources),
    output:
        segments="segment/{batch}.zip",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **SEGMENTING,
    group:
        "batch"
    conda:
        ENV
    script:
        "../scripts/segment.py"


jobs = declare_jobs(
    "segment",
    "images",
    keys=["images.interval", "images.path", "images.pattern", "images.channels", "images.axes"],
    params=lambda: {"layout_warnings": study.plan.warnings},
    input_selectors=list(study.batches),
)


rule images:
    """List every field with its quality, and stop if many could not be read."""
    input:
        jobs.trigger,
        segments=SEGMENTS,
    output:
        images="images.csv",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    localrule: True
    conda:
        ENV
    script:
        "../scripts/images.py"


# With every size and threshold set, a new plate leaves the features of the others valid.
SPOT_SCALES = [] if all(kind.size and kind.threshold for kind in SPOT_KINDS) else "preprocess/spots.json"
if SPOT_SCALES:
    jobs = declare_jobs(
        "features",
        "spot_scales",
        keys=[*SEGMENT_KEYS, "segment.spots"],
        excluded_keys=["images.labels", "images.interval"],
        signatures=lambda: [
            name for batch in study.batches.values() for name in (batch.image_signatures, batch.mask_signatures)
        ],
        resources="segmentation",
    )


    rule spot_scales:
        """Estimate one size and threshold for each kind of spot, from a sample of all plates' fields."""
        input:
            jobs.trigger,
            estimates=expand(rules.preprocess.output.estimate, plate=study.plates),
            sources=[ancient(batch.sources) for batch in study.batches.values()],
        output:
            scales=SPOT_SCALES,
        params:
            spec=jobs.spec,
        log:
            jobs.log,
        resources:
            **request_resources(use_constant(2000), use_constant(5)),
        priority: CRITICAL_PATH
        conda:
            ENV
        script:
            "../scripts/spot_scales.py"


jobs = declare_jobs(
    "features",
    "features",
    name="features_{batch}",
    wildcards=BATCHES,
    keys=[*IMAGE_KEYS, "preprocess.background", "features", "segment.spots"],
    excluded_keys=ANNOTATION_KEYS,
    params=lambda batch: {"channel_names": study.plan.channels, "has_cells": study.config.has_cells},
    signatures=lambda batch: [study.batches[batch].image_signatures],
)


rule features:
    """Measure the nuclei and cells of a batch, and detect its spots."""
    input:
        jobs.trigger,
        estimate=get_plate_estimate,
        segments=rules.segment.output.segments,
        spot_scales=SPOT_SCALES,
    output:
        spots="spots/{batch}.parquet" if SPOT_KINDS else [],
        features="features/{batch}.parquet",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **MEASURING,
    group:
        "batch"
    conda:
        ENV
    script:
        "../scripts/features.py"


if study.config.segment.export_masks:
    jobs = declare_jobs("segment", "masks")


    rule masks:
        """Export each field's label images."""
        input:
            jobs.trigger,
            segments=SEGMENTS,
            fields=FIELDS,
        output:
            masks=directory("masks"),
            cell_masks=directory("cell_masks") if study.config.has_cells else [],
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
            "../scripts/masks.py"
