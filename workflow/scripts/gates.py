from medml.workflow.script import run_step

run_step("medml.steps.gates:apply_gates", snakemake)
