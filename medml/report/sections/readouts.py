"""The definition and unit of each readout of a screen."""

from medml.report.components import Card, DefinitionList, Finding, Section
from medml.report.formatting import format_count
from medml.report.names import capitalize_name, get_readout_name
from medml.report.readout_definitions import define_readout
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if not (readouts := results.get_summary("screen").get("readouts")):
        return None
    primary = results.get_summary("screen")["primary"]
    leading = primary or next(iter(results.get_table("screen/hits.csv").get("readout", ())), readouts[0])
    definitions = {
        get_readout_name(name): define_readout(results, name) for name in dict.fromkeys([leading, *readouts])
    }
    headline = get_readout_name(leading)
    if len(readouts) > 1:
        rank = "the primary one" if primary else "the top-ranked"
        headline += f", {rank} of {format_count(len(readouts), 'readout')}"
    text = capitalize_name(define_readout(results, leading))
    card = Card("What was measured in each well", "", DefinitionList(definitions))
    return Section("readouts", "Readouts", "", [card], Finding("Readout", headline, text, 9))
