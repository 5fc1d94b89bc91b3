METRICS = ["given"] if study.config.distances else study.config.distance.metrics
EXPLORED = study.get_sample_paths(study.config.distance_unit)
# Labels keep rare classes in the sample and are compared with clusters, if they are classes of the same unit.
HAS_CLASSES = study.config.train.task == "classification" and study.config.train.unit == study.config.distance_unit
USES_MODEL = study.config.distance.features == "model"
WITHOUT_KMEANS = [metric for metric in METRICS if metric != "euclidean" and "kmeans" in study.config.cluster.methods]
CLUSTERINGS = [
    {"metric": metric, "method": method}
    for metric in METRICS
    for method in study.config.cluster.methods + study.config.cluster.trees
    if method != "kmeans" or metric not in WITHOUT_KMEANS
]
EMBEDDINGS = [{"metric": metric, "method": method} for metric in METRICS for method in study.config.mds.methods]

if study.config.distances:
    jobs = declare_jobs("distance", "distance_given", keys=["seed", "distances", "distance.max_samples"])


    rule distance:
        """Read and diagnose a precomputed matrix."""
        input:
            jobs.trigger,
        output:
            distances="distance/given/distances.npy",
            matrix="distance/given/matrix.csv",
            diagnosis="distance/given/diagnosis.csv",
            facts="distance/given/facts.json",
            table="distance/samples.csv",
            sample_facts="distance/facts.json",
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
            "../scripts/distance_given.py"

else:
    jobs = declare_jobs(
        "distance",
        "distance_sample",
        keys=["seed", "distance.max_samples", "distance.features", *(["predict.model"] if USES_MODEL else [])],
        params=lambda: {"unit": study.config.distance_unit},
        input_selectors=LABELLED if HAS_CLASSES else [],
    )


    rule distance_sample:
        """Select the samples and features of every matrix."""
        input:
            jobs.trigger,
            samples=EXPLORED,
            labels=LABELLED if HAS_CLASSES else [],
            fields=FIELDS,
            model="train/model.npz" if USES_MODEL and "train" in study.steps else [],
            annotations="preprocess/feature_annotations.csv" if study.config.table else [],
        output:
            samples="distance/samples.parquet",
            table="distance/samples.csv",
            sample_facts="distance/facts.json",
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
            "../scripts/distance_sample.py"


    jobs = declare_jobs(
        "distance",
        "distance",
        name="distance_{metric}",
        wildcards=[{"metric": metric} for metric in METRICS],
        keys=["seed", "distance.r", "distance.bins", "distance.scale"],
        params=lambda metric: {"metric": metric, "unit": study.config.distance_unit},
    )


    rule distance:
        """Compute and diagnose one metric's matrix."""
        input:
            jobs.trigger,
            samples="distance/samples.parquet",
        output:
            distances="distance/{metric}/distances.npy",
            matrix="distance/{metric}/matrix.csv",
            diagnosis="distance/{metric}/diagnosis.csv",
            facts="distance/{metric}/facts.json",
        params:
            spec=jobs.spec,
        log:
            jobs.log,
        resources:
            **COMPUTING_A_MATRIX,
        conda:
            ENV
        script:
            "../scripts/distance.py"


jobs = declare_jobs(
    "cluster",
    "cluster_method",
    name="cluster_{metric}.{method}",
    wildcards=[job for job in CLUSTERINGS if job["method"] in study.config.cluster.methods],
    keys=["seed", "cluster"],
    excluded_keys=["cluster.methods", "cluster.trees"],
    params=dict,
)


rule cluster_method:
    """Cluster one matrix by one linkage."""
    input:
        jobs.trigger,
        distances="distance/{metric}/distances.npy",
        table="distance/samples.csv",
        facts="distance/{metric}/facts.json",
        samples="distance/samples.parquet" if EXPLORED else [],
    output:
        shard=directory("cluster/parts/{metric}.{method}"),
        newick="cluster/{metric}.{method}.nwk",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    wildcard_constraints:
        method="single|complete|average|centroid|ward",
    resources:
        **READING_A_MATRIX,
    conda:
        ENV
    script:
        "../scripts/cluster_method.py"


use rule cluster_method as cluster_kmeans with:
    input:
        jobs.trigger,
        distances="distance/{metric}/distances.npy",
        table="distance/samples.csv",
        facts="distance/{metric}/facts.json",
        samples="distance/samples.parquet",
        all_samples=EXPLORED,
    output:
        shard=directory("cluster/parts/{metric}.{method}"),
    wildcard_constraints:
        method="kmeans",


jobs = declare_jobs(
    "cluster",
    "cluster_tree",
    name="cluster_{metric}.{method}",
    wildcards=[job for job in CLUSTERINGS if job["method"] in study.config.cluster.trees],
    params=dict,
)


rule cluster_tree:
    """Build the minimum spanning tree or the neighbor-joining tree of one matrix."""
    input:
        jobs.trigger,
        distances="distance/{metric}/distances.npy",
        table="distance/samples.csv",
    output:
        shard=directory("cluster/parts/{metric}.{method}"),
        newick="cluster/{metric}.{method}.nwk",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    wildcard_constraints:
        method="spanning_tree|neighbour_joining",
    resources:
        **READING_A_MATRIX,
    conda:
        ENV
    script:
        "../scripts/cluster_tree.py"


jobs = declare_jobs(
    "cluster",
    "cluster",
    params=lambda: {"metrics_without_kmeans": WITHOUT_KMEANS},
    input_selectors=CLUSTERINGS,
)


rule cluster:
    """Aggregate all clusterings and trees."""
    input:
        jobs.trigger,
        shards=["cluster/parts/{metric}.{method}".format_map(job) for job in CLUSTERINGS],
    output:
        **name_tables("cluster", "assignments", "merges", "samples", "clusters", "silhouettes", "agreement", "edges"),
        **name_tables("cluster", "heat_map_samples", "heat_map_distances", "heat_map_features"),
        facts="cluster/facts.json",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    localrule: True
    conda:
        ENV
    script:
        "../scripts/cluster.py"


jobs = declare_jobs(
    "mds",
    "mds_method",
    name="mds_{metric}.{method}",
    wildcards=EMBEDDINGS,
    keys=["seed", "mds.dimensions"],
    params=dict,
)


rule mds_method:
    """Embed one matrix by one method."""
    input:
        jobs.trigger,
        distances="distance/{metric}/distances.npy",
        table="distance/samples.csv",
    output:
        shard=directory("mds/parts/{metric}.{method}"),
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    resources:
        **READING_A_MATRIX,
    conda:
        ENV
    script:
        "../scripts/mds_method.py"


jobs = declare_jobs("mds", "mds", input_selectors=EMBEDDINGS)


rule mds:
    """Aggregate all embeddings."""
    input:
        jobs.trigger,
        shards=["mds/parts/{metric}.{method}".format_map(job) for job in EMBEDDINGS],
    output:
        **name_tables("mds", "coordinates", "coordinates_3d", "fit", "shepard", "eigenvalues"),
        facts="mds/facts.json",
    params:
        spec=jobs.spec,
    log:
        jobs.log,
    localrule: True
    conda:
        ENV
    script:
        "../scripts/mds.py"
