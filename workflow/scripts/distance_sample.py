from medml.workflow.script import run_step

run_step("medml.steps.distance:select_samples", snakemake)
