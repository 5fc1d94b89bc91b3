from medml.workflow.script import run_step

run_step("medml.steps.shards:aggregate_embeddings", snakemake)
