# `medml run CONFIG --profile slurm`. Each rule asks for memory and time by the size of its input.
# Name a partition or an account with: --default-resources slurm_partition=NAME slurm_account=NAME
executor: slurm
jobs: 200
local-cores: 2
retries: 2  # each attempt gets twice the memory and time of the last
latency-wait: 60  # a network file system may show a node's new files late
slurm-init-seconds-before-status-checks: 10
