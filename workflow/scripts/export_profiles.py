from medml.workflow.script import run_step

run_step("medml.steps.export:export_profiles", snakemake)
