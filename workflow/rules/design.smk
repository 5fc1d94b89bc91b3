jobs = declare_jobs(
    "design",
    "design",
    keys=[key for key in study.plan.settings if key != "title"],
    params=lambda: {"channel_names": study.plan.channels},
    signatures=lambda: [
        name for batch in study.batches.values() for name in (batch.image_signatures, batch.mask_signatures)
    ],
)


rule design:
    """Run `medml check`'s validations first. No image job depends on it, so editing a plate map reruns none."""
    input:
        jobs.trigger,
        sources=[ancient(batch.sources) for batch in study.batches.values()],
    output:
        design="preprocess/design.json",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    localrule: True
    priority: CRITICAL_PATH + 1
    conda:
        ENV
    script:
        "../scripts/design.py"
