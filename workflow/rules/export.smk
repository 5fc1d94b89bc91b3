NUCLEUS_PREDICTIONS = WELL_PREDICTIONS if study.config.images and study.config.train.unit == "sample" else []

jobs = declare_jobs("export", "export_profiles", params=lambda: {"has_nuclei": bool(study.config.images)})


rule export_profiles:
    """Write the wells' median features under pycytominer's column names."""
    input:
        jobs.trigger,
        raw=rules.profiles.output.raw,
        layout=rules.profiles.output.layout,
        facts=rules.profiles.output.facts,
    output:
        profiles="export/profiles.parquet",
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
        "../scripts/export_profiles.py"


jobs = declare_jobs("export", "export_dose_response")


rule export_dose_response:
    """Write the points of the dose curves as a Prism XY table."""
    input:
        jobs.trigger,
        curves=rules.screen.output.curves,
        points=rules.screen.output.curve_points,
    output:
        dose_response="export/dose_response.csv",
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
        "../scripts/export_dose_response.py"


jobs = declare_jobs("export", "export_rois", input_selectors=[*study.batches, *NUCLEUS_PREDICTIONS])


rule export_rois:
    """Write each field's nuclei as ImageJ ROIs, named by class."""
    input:
        jobs.trigger,
        segments=SEGMENTS,
        fields=FIELDS,
        predictions=NUCLEUS_PREDICTIONS,
        drift=DRIFT if NUCLEUS_PREDICTIONS else [],
    output:
        rois=directory("export/rois"),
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
        "../scripts/export_rois.py"


EXPORTS = {
    "pycytominer": rules.export_profiles.output.profiles,
    "prism": rules.export_dose_response.output.dose_response,
    "imagej": rules.export_rois.output.rois,
}
