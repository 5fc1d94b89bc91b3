from medml.workflow.script import run_step

run_step("medml.steps.validate:validate_model", snakemake)
