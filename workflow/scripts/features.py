from medml.workflow.script import run_step

run_step("medml.steps.features:measure_batch", snakemake)
