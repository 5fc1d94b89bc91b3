"""The size, load time and interaction latency of a study's two pages in Chromium, and the cost of drawing plates."""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import Browser, Playwright, sync_playwright

from benchmarks.harness import REFERENCE, print_table, run_study, time_interleaved
from medml.design.wells import ROW_LETTERS
from medml.report.components import Matrix, MatrixCell
from medml.report.drawing import Plot, apply_report_style, sample_colormap, set_category_ticks
from medml.report.palette import LegendEntry
from medml.report.svg_export import render_matrix

HEADER = ["Page", "MB", "Loaded and painted (s)", "Slowest interaction (ms)"]
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
REPEAT_COUNT = 3

# Typical interactions, as JavaScript. One whose element is absent from the page does nothing.
INTERACTIONS = {
    "report.html": {
        "sort the largest table": """
            const getSize = (script) => script.textContent.length * (script.type === "application/gzip" ? 100 : 1);
            const [largest] = [...document.querySelectorAll(".table-data")].sort((a, b) => getSize(b) - getSize(a));
            await largest?.parentElement.querySelector("th:last-child").onclick()""",
        "switch the plate map": """
            const select = [...document.querySelectorAll("#plate-maps select")].find((element) => element.length > 1);
            if (select) select.selectedIndex = (select.selectedIndex + 1) % select.length;
            select?.dispatchEvent(new Event("change"))""",
        "open a hit, a well or a cell": """document.querySelector("[data-tooltip]")?.click()""",
        "click a map": """
            const panel = document.querySelector("#maps .panel:has(.hover-targets)");
            const { x, y, width, height } = panel?.getBoundingClientRect() ?? {};
            const center = { bubbles: true, clientX: x + width / 2, clientY: y + height / 2 };
            panel?.dispatchEvent(new MouseEvent("click", center));
            if (panel) await readPayload(panel.querySelector(".hover-targets"))""",
    },
    "label.html": {
        "add a class": """
            document.querySelector("#class-name").value = "timed";
            document.querySelector("#new-class").requestSubmit()""",
        "label a nucleus": """document.querySelector("#classes .label-button").click()""",
        "next set": """document.querySelector("#next-set:not([hidden])")?.click()""",
        "export": """document.querySelector("#export").click()""",
    },
}
# Images are decoded and tiles are drawn asynchronously, after the interaction's script returns.
_WAIT_FOR_PAINT = """
    const waitForFrame = () => new Promise(requestAnimationFrame);
    await Promise.all([...document.images].map((image) => image.decode()));
    const tile = [...document.querySelectorAll(".tile canvas")].at(-1);
    while (tile && !tile.getContext("2d").getImageData(tile.width / 2, tile.height / 2, 1, 1).data[3])
        await waitForFrame();
    await waitForFrame();
    await waitForFrame()"""


def open_pages(output_directory: Path) -> list[list]:
    """Return a row of `HEADER` per page in `output_directory`. Times are wall times, the median of `REPEAT_COUNT`."""
    pages = [path for name in INTERACTIONS if (path := output_directory.resolve() / name).exists()]
    if not CHROMIUM:
        return [[*_get_name_and_size(path), "not run", "not run"] for path in pages]
    rows = []
    with sync_playwright() as playwright, launch_chromium(playwright) as browser:
        for path in pages:
            timings = [_time_page(browser, path, INTERACTIONS[path.name].values()) for _ in range(REPEAT_COUNT)]
            seconds, *milliseconds = map(median, zip(*timings, strict=True))
            rows.append([*_get_name_and_size(path), round(seconds, 2), round(max(milliseconds))])
    return rows


def time_large_report() -> None:
    """The report of a genome-wide screen.

    KcViab's 12,170 genes in Chromium, in wall time until painted; the median of three. A search input unpacks its data
    when it takes the focus. The filter's time is the slowest of the keystrokes of a gene's name.
    """
    table = REFERENCE / "profiles/kcviab_rnai/wells.csv.gz"
    config = f"{{table: {{path: {table}}}, cluster: {{methods: []}}, mds: {{methods: []}}}}"
    print_search_times(run_study("study", config) / "report.html", "CG32606")


def print_search_times(path: Path, name: str) -> None:
    if not CHROMIUM:
        print("\nChromium: not run.")
        return
    header, scripts = ["Page", "MB", "Loaded and painted (s)"], []
    for card, title in (("hits", "table"), ("volcano", "plot")):
        find_input = f"const input = document.querySelector('#card-{card} input');"
        scripts.append(f"{find_input} input.scrollIntoView(); await input.onfocus()")
        scripts += [f"{find_input} input.value = '{name[:n]}'; await input.oninput()" for n in range(1, len(name) + 1)]
        header += [f"Focus the {title} (ms)", f"Filter the {title} (ms)"]
    with sync_playwright() as playwright, launch_chromium(playwright) as browser:
        seconds, *milliseconds = np.median([_time_page(browser, path, scripts) for _ in range(REPEAT_COUNT)], axis=0)
    times = [round(value) for focus, *keys in np.reshape(milliseconds, (2, -1)) for value in (focus, max(keys))]
    print_table(header, [[*_get_name_and_size(path), round(seconds, 2), *times]])


def time_plate_export() -> None:
    """Exporting plate maps.

    Matplotlib draws the report's plots. The exports of plates and matrices are written as SVG directly, because a
    report has up to 540 plates: 60 for each of 9 readouts. CPU time for one plate of 384 wells with its axis labels.
    """
    values = np.random.default_rng(0).random((16, 24))
    rows, columns = list(ROW_LETTERS[:16]), [str(index + 1) for index in range(24)]

    def render_directly() -> None:
        cells = [[MatrixCell("", color) for color in row] for row in sample_colormap("RdBu_r", values)]
        render_matrix(Matrix("", "plate", list(map(LegendEntry, rows)), list(map(LegendEntry, columns)), cells), 17)

    def render_with_matplotlib() -> None:
        plot = Plot(title="plate")
        plot.axes.imshow(values, cmap="RdBu_r")
        set_category_ticks(plot.axes.xaxis, columns)
        set_category_ticks(plot.axes.yaxis, rows)
        plot.render_panel()

    with apply_report_style():
        seconds, peer_seconds = time_interleaved(render_directly, render_with_matplotlib)
    row = (f"{1000 * seconds:.1f}", f"{1000 * peer_seconds:.1f}", f"{peer_seconds / seconds:.0f}x")
    print_table(["medml (ms)", "matplotlib (ms)", "Ratio"], [row])


def launch_chromium(playwright: Playwright) -> Browser:
    return playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_ARGUMENTS)


def _get_name_and_size(path: Path) -> tuple[str, float]:
    return path.name, round(path.stat().st_size / 1e6, 1)


def _time_page(browser: Browser, path: Path, scripts: Iterable[str]) -> list[float]:
    """Return the seconds until the page is painted, then the milliseconds of each interaction, in a new context."""
    with browser.new_context(offline=True, viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("dialog", lambda dialog: dialog.accept())

        def time_script(script: str) -> float:
            body = f"const start = performance.now(); {script}; {_WAIT_FOR_PAINT}; return performance.now() - start"
            return page.evaluate(f"async () => {{ {body} }}")

        start = time.perf_counter()
        page.goto(path.as_uri())
        time_script("")
        return [time.perf_counter() - start, *map(time_script, scripts)]
