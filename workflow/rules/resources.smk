# What a job requests of a cluster. A local run ignores all of this.
from medml.config.memory import count_matrix_copies

RAW_MB = study.plan.total_bytes / 2**20
# Steps that pass over a small study's tables once finish before a queue would start them.
IS_SMALL = RAW_MB < 200


def request_resources(memory, minutes):
    """Combine two functions of (wildcards, input): MB and minutes beyond a start-up. A retry doubles both."""
    return {
        "mem_mb": lambda wildcards, input, attempt: int(1500 + memory(wildcards, input)) * 2 ** (attempt - 1),
        "runtime": lambda wildcards, input, attempt: int(15 + minutes(wildcards, input)) * 2 ** (attempt - 1),
    }


def scale_by_batch(factor):
    return lambda wildcards, input: factor * study.batches[wildcards.batch].total_bytes / 2**20


def estimate_field_memory(wildcards, input):
    """Capped, as a large file is more likely a time-lapse, read a frame at a time, than one huge field."""
    return min(40 * study.batches[wildcards.batch].max_field_bytes / 2**20, 8000)


def scale_by_largest_input(factor):
    return lambda wildcards, input: factor * max(input.size_files_mb, default=0)


def scale_by_all_inputs(factor):
    return lambda wildcards, input: factor * input.size_mb


def use_constant(value):
    return lambda wildcards, input: value


SEGMENTING = request_resources(estimate_field_memory, scale_by_batch(0.01))
COMPARTMENT_COUNT = 3 if study.config.has_cells else 1
MEASURING = request_resources(
    lambda *job: estimate_field_memory(*job) + scale_by_batch(0.5 * COMPARTMENT_COUNT)(*job),
    scale_by_batch(0.03 * COMPARTMENT_COUNT),
)
READING_A_TABLE = request_resources(use_constant(12 * RAW_MB), use_constant(0.05 * RAW_MB))
FILE_BY_FILE = request_resources(scale_by_largest_input(5), scale_by_all_inputs(0.005))
LEARNING_FROM_LABELS = request_resources(lambda *job: 1000 + scale_by_largest_input(20)(*job), scale_by_all_inputs(2))
COMPUTING_A_MATRIX = request_resources(
    use_constant(min(4 * study.config.distance.max_samples**2 / 2**20, 64_000)), scale_by_all_inputs(0.2)
)
READING_A_MATRIX = request_resources(
    lambda wildcards, input: count_matrix_copies(wildcards.method) * max(input.size_files_mb),
    scale_by_largest_input(0.3),
)
