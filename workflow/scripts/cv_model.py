from medml.workflow.script import run_step

run_step("medml.steps.cv_model:cross_validate_model", snakemake)
