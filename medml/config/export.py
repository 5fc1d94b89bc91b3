"""Results in the formats of other tools."""

from typing import Literal

from pydantic import Field

from medml.config.base import Section, UniqueList


class Export(Section):
    formats: UniqueList[Literal["pycytominer", "prism", "imagej"]] = Field(
        [],
        description="What to write to `export/`: well profiles for pycytominer, a dose-by-replicate table for Prism, "
        "or each field's nuclei as ImageJ ROIs, named by class.",
    )

    def validate_inputs(self, steps: list[str]) -> None:
        """Raise ValueError if a study with these `steps` lacks the input of a format."""
        required = {"pycytominer": ("profiles", "wells and a plate map"), "prism": ("screen", "a screen")}
        for name, (step, description) in (required | {"imagej": ("segment", "images")}).items():
            if name in self.formats and step not in steps:
                raise ValueError(f"export.formats has {name}, which needs {description}")
