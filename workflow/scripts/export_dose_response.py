from medml.workflow.script import run_step

run_step("medml.steps.export:export_dose_response", snakemake)
