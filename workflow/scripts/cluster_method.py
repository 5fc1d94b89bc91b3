from medml.workflow.script import run_step

run_step("medml.steps.cluster:cluster_samples", snakemake)
