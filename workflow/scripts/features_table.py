from medml.workflow.script import run_step

run_step("medml.steps.table:filter_features", snakemake)
