from medml.workflow.script import run_step

run_step("medml.steps.kernels:compile_kernels", snakemake)
