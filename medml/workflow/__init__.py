"""What the Snakefile and the launcher need: the plan, cache keys and the output directory. No scientific imports."""
