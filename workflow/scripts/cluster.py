from medml.workflow.script import run

run("medml.steps.shards:cluster", snakemake)
