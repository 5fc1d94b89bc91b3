"""time_course: the number of nuclei, and the fraction in each class and gate, in every frame of every movie."""

import pandas as pd

from medml.config import Config
from medml.io.movies import read_frames
from medml.io.results import write_table
from medml.io.samples import read_samples
from medml.schema.fields import FIELD_KEY, READABLE
from medml.steps.files import Paths, read_class_names, write_json
from medml.steps.movies import read_classes, read_excluded_ids, read_gates
from medml.track.readouts import identify_mitosis


def summarize_time_course(inputs: Paths, outputs: Paths, config: Config) -> None:
    """`predictions`, `gates` and `filter` are optional, with a file per file of `samples`. Stills give no rows."""
    frames, classes = read_frames(inputs["fields"]), read_class_names(inputs)
    summary = frames[["movie", "frame"]].assign(
        time=frames["minutes"],
        count=frames["objects"].where(frames["status"] == READABLE).astype("Int64"),
    )
    fractions, mitosis = [], identify_mitosis([], [])
    for index, path in enumerate(inputs["samples"] if len(frames) else []):
        nuclei = read_samples(path, []).metadata.set_index("id")
        flags = read_gates(inputs.get("gates", [])[index : index + 1]).reindex(nuclei.index)
        mitosis = identify_mitosis(classes, list(flags))
        if classes:
            predicted = read_classes([inputs["predictions"][index]], classes)[0]
            flags = pd.DataFrame({name: predicted == name for name in classes} | dict(flags.items()))
        if mitosis.name:
            flags[mitosis.name] = flags[mitosis.members].any(axis=1)
        is_excluded = nuclei.index.isin(read_excluded_ids(inputs.get("filter", [])[index : index + 1]))
        if is_excluded.any():
            excluded_counts = nuclei[is_excluded].groupby(FIELD_KEY).size().rename("count")
            summary["count"] -= frames[FIELD_KEY].join(excluded_counts, on=FIELD_KEY)["count"].fillna(0).astype(int)
        is_used = (~nuclei["border"] | config.profiles.keep_border) & ~is_excluded
        fractions.append(flags[is_used].groupby([nuclei[name][is_used] for name in FIELD_KEY]).mean())
    if fractions and fractions[0].shape[1]:
        summary = summary.join(
            frames[FIELD_KEY].join(pd.concat(fractions).add_prefix("fraction_"), on=FIELD_KEY).iloc[:, len(FIELD_KEY) :]
        )
    write_table(summary.join(frames[["plate", "well"]]), outputs["summary"])
    write_json({"mitosis": mitosis.name, "mitotic_states": mitosis.members}, outputs["facts"])
