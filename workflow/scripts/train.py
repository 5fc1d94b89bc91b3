from medml.workflow.script import run_step

run_step("medml.steps.train:train_model", snakemake)
