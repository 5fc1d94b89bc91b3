# A model of treatments gives no prediction for single wells.
WELL_PREDICTIONS = PREDICTIONS if "predict" in study.steps and study.config.train.unit != "treatment" else []

# Other steps' readouts: Parquet files with `plate`, `well`, `time` and a column per readout.
WELL_READOUTS = []
WELL_READOUTS += [rules.track_summary.output.readouts] if "track" in study.steps else []

jobs = declare_jobs(
    "profiles",
    "profiles",
    keys=["platemap", "profiles", "screen", "table.class_counts", "table.path", "table.image_table"],
    excluded_keys=[*HIT_KEYS, "profiles.filter"],
    input_selectors=CELL_FILTER,
)


rule profiles:
    """Aggregate samples to wells and treatments, and normalize them per plate."""
    input:
        jobs.trigger,
        samples=study.get_sample_paths(),
        filter=CELL_FILTER,
        fields=FIELDS,
    output:
        wells="profiles/wells.parquet",
        treatments="profiles/treatments.parquet",
        raw="profiles/raw.parquet",
        layout="profiles/layout.parquet",
        baselines="profiles/baselines.csv",
        excluded_fields="profiles/excluded_fields.csv",
        facts="profiles/facts.json",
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
        "../scripts/profiles.py"


# The means of features, and the sizes in micrometres, are no columns of the profiles.
REQUESTED = [study.config.screen.primary or "", *(study.config.screen.readouts or [])]
if CELL_FLAGS or SPOTS or any(re.fullmatch(r"mean_.+|.+_um2?", name) for name in REQUESTED):
    WELL_READOUTS.append("profiles/cell_readouts.parquet")
    jobs = declare_jobs(
        "screen",
        "cell_readouts",
        keys=["screen.readouts", "screen.primary", "segment.spots"],
        input_selectors=[CELL_FLAGS, CELL_FILTER],
    )


    rule cell_readouts:
        """Compute each well's fraction of cells in each gate, and its means of features."""
        input:
            jobs.trigger,
            samples=study.get_sample_paths(),
            flags=CELL_FLAGS,
            filter=CELL_FILTER,
            excluded_fields=rules.profiles.output.excluded_fields,
            facts=rules.profiles.output.facts,
        output:
            readouts="profiles/cell_readouts.parquet",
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
            "../scripts/cell_readouts.py"


jobs = declare_jobs("screen", "screen", keys=[*HIT_KEYS, "train.unit"], input_selectors=[*WELL_PREDICTIONS, *WELL_READOUTS])


rule screen:
    """Score the wells, assess the plates and call hits."""
    input:
        jobs.trigger,
        raw=rules.profiles.output.raw,
        layout=rules.profiles.output.layout,
        excluded_fields=rules.profiles.output.excluded_fields,
        facts=rules.profiles.output.facts,
        predictions=WELL_PREDICTIONS,
        readouts=WELL_READOUTS,
        filter=CELL_FILTER,
        drift=DRIFT if WELL_PREDICTIONS else [],
    output:
        **name_tables("screen", "wells", "plates", "hits", "reagents", "conditions", "curves", "curve_points", "noise"),
        facts="screen/facts.json",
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
        "../scripts/screen.py"
