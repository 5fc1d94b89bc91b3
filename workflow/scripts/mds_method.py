from medml.workflow.script import run_step

run_step("medml.steps.mds:embed_samples", snakemake)
