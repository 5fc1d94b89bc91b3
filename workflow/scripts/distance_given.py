from medml.workflow.script import run_step

run_step("medml.steps.distance:import_distances", snakemake)
