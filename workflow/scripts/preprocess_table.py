from medml.workflow.script import run_step

run_step("medml.steps.table:preprocess_table", snakemake)
