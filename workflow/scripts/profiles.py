from medml.workflow.script import run_step

run_step("medml.steps.profiles:build_profiles", snakemake)
