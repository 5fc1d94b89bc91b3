ENV = "../envs/medml.yaml"
# The keys that reading a study's images depends on, for measuring or for thumbnails.
IMAGE_KEYS = ["images", "preprocess.projection"]
ANNOTATION_KEYS = ["images.labels", "images.masks", "images.interval"]
SEGMENTS = expand("segment/{batch}.zip", batch=study.batches)
SPOTS = expand("spots/{batch}.parquet", batch=study.batches) if study.config.segment.spots else []
# As an input, this makes a step wait until the run has passed the check on unreadable images.
FIELDS = "images.csv" if study.config.images else []
LABELLED = "labels/samples.parquet" if "labels" in study.steps else []
# The steps from labels to predictions are sequential, so they go first and the others fill the spare cores.
CRITICAL_PATH = 1


wildcard_constraints:
    plate=r"[A-Za-z0-9]+-[0-9a-f]{6}",
    batch=r"[A-Za-z0-9]+-[0-9a-f]{6}-\d+",
    metric=r"[a-z_]+",
    method=r"[a-z_]+",
    model=r"[a-z0-9_]+",


def name_tables(directory, *names):
    return {name: f"{directory}/{name}.csv" for name in names}


def list_plate_batches(plate):
    return [study.batches[batch] for batch in study.plates[plate]]


def get_plate_estimate(wildcards):
    return f"preprocess/{study.batches[wildcards.batch].plate_id}.npz"


def list_movie_shards(templates):
    return lambda wildcards: expand(templates, batch=MOVIE_BATCHES[wildcards.batch])
