from medml.workflow.script import run_step

run_step("medml.steps.cluster:build_tree", snakemake)
