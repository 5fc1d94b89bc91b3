"""The intermediate file of an experiment, from which the jobs of cv and train start."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pyarrow as pa

from medml.design.groups import Grouping
from medml.io.archives import derive_schema, read_archive, write_archive
from medml.learn.dataset import Dataset
from medml.learn.experiment import Experiment
from medml.learn.folds import NestedSplits
from medml.numerics.encoding import OneHotEncoder

_SCHEMA = derive_schema(OneHotEncoder, Dataset, Grouping, NestedSplits)


def write_experiment(experiment: Experiment, path: Path) -> None:
    """The metadata is stored as the bytes of an Arrow stream."""
    metadata = np.frombuffer(pa.ipc.serialize_pandas(experiment.metadata, nthreads=1), np.uint8)
    contents = {field.name: getattr(experiment, field.name) for field in fields(experiment)}
    write_archive(contents | {"metadata": metadata}, path, _SCHEMA)


def read_experiment(path: Path) -> Experiment:
    contents = read_archive(path, _SCHEMA)
    metadata = pa.ipc.deserialize_pandas(pa.py_buffer(contents["metadata"]), use_threads=False)
    return Experiment(**contents | {"metadata": metadata})
