"""Rendering of the Jinja templates in resources/."""

from typing import Any

import jinja2

from medml import get_bundle_directory


def render_template(directory: str, **context: Any) -> str:
    """Render resources/<directory>/page.html, with HTML escaping."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(get_bundle_directory() / "resources" / directory),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,  # separates included scripts
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("page.html").render(context)
