from medml.workflow.script import run_step

run_step("medml.steps.images:list_fields", snakemake)
