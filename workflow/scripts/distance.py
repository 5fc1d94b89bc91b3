from medml.workflow.script import run_step

run_step("medml.steps.distance:compute_distances", snakemake)
