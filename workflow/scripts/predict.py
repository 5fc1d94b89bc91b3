from medml.workflow.script import run_step

run_step("medml.steps.predict:predict_samples", snakemake)
