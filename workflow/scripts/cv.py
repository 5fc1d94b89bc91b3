from medml.workflow.script import run_step

run_step("medml.steps.cv:compare_models", snakemake)
