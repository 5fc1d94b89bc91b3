"""cv, once for all models: encode the labelled samples, test them for leakage and assign the folds."""

from medml.config import Config
from medml.io.experiments import write_experiment
from medml.io.samples import read_samples
from medml.steps.files import Paths, read_json
from medml.steps.training_data import configure_experiment


def prepare_experiment(inputs: Paths, outputs: Paths, config: Config) -> None:
    perturbation = read_json(path)["design"]["by"] if (path := inputs.get("profile_facts")) else None
    samples = read_samples(inputs["samples"])
    write_experiment(configure_experiment(samples, config, perturbation, inputs), outputs["experiment"])
