from medml.workflow.movies import group_batches_by_movie

# Each batch in which movies start, with the batches that hold their frames.
MOVIE_BATCHES = group_batches_by_movie(study.plan, context.output_directory) if "track" in study.steps else {}
MOVIE_JOBS = [{"batch": batch} for batch in MOVIE_BATCHES]
# Templates of the files with each nucleus's class and gates, if the study has them.
CLASS_SHARD = ["predict/{batch}.parquet"] if "predict" in study.steps and study.config.train.unit == "sample" else []
GATE_SHARD = ["gates/cells/{batch}.parquet"] if "gates" in study.steps and CELL_FLAGS else []
STATE_SHARDS = CLASS_SHARD + GATE_SHARD
FILTER_SHARD = ["gates/filter/{batch}.parquet"] if CELL_FILTER else []
CLASS_NAMES = DRIFT[:1] if CLASS_SHARD else []
TRACKING = request_resources(lambda *job: min(scale_by_all_inputs(3)(*job), 16_000), scale_by_all_inputs(0.05))


jobs = declare_jobs(
    "time_course", "time_course", keys=["profiles.keep_border"], input_selectors=[list(study.batches), STATE_SHARDS, FILTER_SHARD]
)


rule time_course:
    """Count the nuclei, classes and gates in each frame of each movie."""
    input:
        jobs.trigger,
        fields=FIELDS,
        samples=study.get_sample_paths(),
        predictions=expand(CLASS_SHARD, batch=study.batches),
        gates=expand(GATE_SHARD, batch=study.batches),
        filter=expand(FILTER_SHARD, batch=study.batches),
        drift=CLASS_NAMES,
    output:
        summary="time_course/summary.csv",
        facts="time_course/facts.json",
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
        "../scripts/time_course.py"


jobs = declare_jobs("track", "track", name="track_{batch}", wildcards=MOVIE_JOBS, keys=LINK_KEYS, input_selectors=MOVIE_BATCHES)


rule track:
    """Link the nuclei of the movies that start in a batch."""
    input:
        jobs.trigger,
        fields=FIELDS,
        samples=list_movie_shards("features/{batch}.parquet"),
        segments=list_movie_shards("segment/{batch}.zip"),
    output:
        points="track/points/{batch}.parquet",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **TRACKING,
    localrule: IS_SMALL
    conda:
        ENV
    script:
        "../scripts/track.py"


jobs = declare_jobs(
    "track",
    "track_classes",
    name="track_classes_{batch}",
    wildcards=MOVIE_JOBS if STATE_SHARDS else [],
    keys=["track.transitions"],
    input_selectors=STATE_SHARDS,
)


rule track_classes:
    """Smooth the classes and gates along those movies' lineages."""
    input:
        jobs.trigger,
        points=rules.track.output.points,
        predictions=list_movie_shards(CLASS_SHARD),
        gates=list_movie_shards(GATE_SHARD),
        drift=CLASS_NAMES,
    output:
        classes="track/classes/{batch}.parquet",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **TRACKING,
    localrule: IS_SMALL
    conda:
        ENV
    script:
        "../scripts/track_classes.py"


jobs = declare_jobs("track", "track_summary", input_selectors=[MOVIE_BATCHES, STATE_SHARDS, FILTER_SHARD])


rule track_summary:
    """Tabulate the tracks, divisions and phases, and each well's readouts."""
    input:
        jobs.trigger,
        fields=FIELDS,
        points=expand(rules.track.output.points, batch=MOVIE_BATCHES),
        classes=expand(rules.track_classes.output.classes, batch=MOVIE_BATCHES) if STATE_SHARDS else [],
        filter=expand(FILTER_SHARD, batch=study.batches),
        drift=CLASS_NAMES,
    output:
        **name_tables("track", "tracks", "divisions", "phases"),
        readouts="track/readouts.parquet",
        facts="track/facts.json",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **TRACKING,
    localrule: IS_SMALL
    conda:
        ENV
    script:
        "../scripts/track_summary.py"


IS_TRACK_EXPORTED = bool(study.config.track and study.config.track.export)
jobs = declare_jobs("track", "track_export", wildcards=[{}] if IS_TRACK_EXPORTED else [], input_selectors=MOVIE_BATCHES)


rule track_export:
    """Write each movie's tracks in the format of the Cell Tracking Challenge."""
    input:
        jobs.trigger,
        fields=FIELDS,
        points=rules.track_summary.input.points,
        segments=SEGMENTS,
    output:
        directory=directory("track/ctc"),
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **TRACKING,
    localrule: IS_SMALL
    conda:
        ENV
    script:
        "../scripts/track_export.py"


TRACK_RESULTS = [*rules.track_summary.input.points, *rules.track_summary.input.classes, *rules.track_summary.output]
TRACK_RESULTS += rules.track_export.output if IS_TRACK_EXPORTED else []
