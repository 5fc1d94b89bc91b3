# Snakemake applies this profile to the Snakefile beside profiles/, over any site's own.
# `code` is absent because it compares a script's mtime, which a reinstall changes. Each job's spec hashes its code.
rerun-triggers: [input, mtime, params, software-env]
rerun-incomplete: true
scheduler: greedy
