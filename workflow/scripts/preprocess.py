from medml.workflow.script import run_step

run_step("medml.steps.preprocess:preprocess_plate", snakemake)
