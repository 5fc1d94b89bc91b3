from medml.workflow.script import run_step

run_step("medml.steps.cell_readouts:aggregate_cells", snakemake)
