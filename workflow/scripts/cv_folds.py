from medml.workflow.script import run_step

run_step("medml.steps.cv_folds:prepare_experiment", snakemake)
