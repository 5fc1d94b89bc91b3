// Plate heat maps for the selected readout and time: the selected plate at full size, and a preview of every plate.
async function initializePlateMaps(container) {
  const data = await readPayload(container.querySelector("script"));
  let matchingWells = new Set();
  const centerIndex = (data.colors.length - 1) / 2;
  const shouldMarkThumbnails = thumbnails.isTruncated && !data.wells.every((well) => hasThumbnails(well.set));

  function addSelect(label, names) {
    const options = names.map((name) => createElement("option", {}, name));
    const select = createElement("select", { onchange: drawPlates }, ...options);
    const hidden = names.length < 2 && !names[0];
    container.querySelector(".controls").append(createElement("label", { hidden }, `${label} `, select));
    return select;
  }

  const readoutSelect = addSelect("Readout", data.readouts.map((readout) => readout.name));
  const plateSelect = addSelect("Plate", data.plates);
  const timeSelect = addSelect("Time", data.times);
  timeSelect.selectedIndex = data.times.length - 1;

  const getWells = (plateIndex) =>
    data.wells.filter((well) => well.plate === plateIndex && well.time === timeSelect.selectedIndex);
  const getColorIndex = (well) => well.colors[readoutSelect.selectedIndex];
  const getColor = (well) => data.colors[getColorIndex(well)] ?? data.unscoredColor;

  function renderPreview(name, plateIndex) {
    const canvas = createElement("canvas", { width: data.columnCount, height: data.rowNames.length });
    const context = canvas.getContext("2d");
    for (const well of getWells(plateIndex)) {
      context.fillStyle = getColor(well);
      context.fillRect(well.column, well.row, 1, 1);
    }
    const onclick = () => {
      plateSelect.selectedIndex = plateIndex;
      drawPlates();
    };
    const ariaPressed = plateIndex === plateSelect.selectedIndex;
    return createElement("button", { title: name, ariaPressed, onclick, tabIndex: -1 }, canvas, name);
  }

  function renderWell(well) {
    const [value, z] = [well.values[readoutSelect.selectedIndex], well.z[readoutSelect.selectedIndex]];
    const colorIndex = getColorIndex(well);
    const button = createElement("button", { ariaLabel: well.name, tabIndex: -1 }, colorIndex === null ? "×" : well.symbol);
    const lines = [...well.lines, `${readoutSelect.value}: ${value} (z = ${z})`];
    const title = `${plateSelect.value} ${well.name}`.trim();
    button.dataset.tooltip = JSON.stringify([title, lines, [["Nuclei drawn at random", well.set]]]);
    button.style.background = getColor(well);
    button.classList.toggle("dark", Math.abs((colorIndex ?? centerIndex) - centerIndex) > 0.65 * centerIndex);
    button.classList.toggle("has-thumbnails", shouldMarkThumbnails && hasThumbnails(well.set));
    button.classList.toggle("match", matchingWells.has(well));
    return button;
  }

  function drawPlates() {
    const { limit, exportPath } = data.readouts[readoutSelect.selectedIndex];
    const grid = container.querySelector(".plate");
    grid.style.gridTemplateColumns = `20px repeat(${data.columnCount}, minmax(15px, 1fr))`;
    grid.style.maxWidth = `${20 + 48 * data.columnCount}px`;
    const columnNames = Array.from({ length: data.columnCount }, (_, index) => index + 1);
    const cells = data.rowNames.map(() => columnNames.map(() => createElement("div")));
    for (const well of getWells(plateSelect.selectedIndex)) cells[well.row][well.column] = renderWell(well);
    grid.replaceChildren(
      ...["", ...columnNames].map((name) => createElement("span", {}, name)),
      ...data.rowNames.flatMap((name, row) => [createElement("span", {}, name), ...cells[row]]),
    );
    const previews = data.plates.length > 1 ? data.plates.map(renderPreview) : [];
    container.querySelector(".plate-previews").replaceChildren(...previews);
    const gradient = createElement("b");
    gradient.style.background = `linear-gradient(to right, ${data.colors})`;
    container.querySelector(".color-bar").replaceChildren(`z ≤ −${limit}`, gradient, `z ≥ ${limit}`);
    const link = container.parentElement.querySelector(".export-link");
    Object.assign(link, { href: exportPath, textContent: exportPath }).dataset.file = exportPath;
    markMissingFile(link);
  }

  const getMatcher = memoize(() => createMatcher(data.wells.map((well) => {
    const annotations = well.lines[0].replace(/(^|, )[^,:]*: /g, "\t");
    return `${data.plates[well.plate]}\t${well.name}${annotations}`;
  })));

  function markWells(input) {
    const matches = input.value.trim() ? getMatcher()(input.value) : [];
    const wells = matches.slice(0, matches.exactCount || undefined).map((index) => data.wells[index]);
    matchingWells = new Set(wells.filter((well) => well.time === timeSelect.selectedIndex));
    if (wells.length) plateSelect.selectedIndex = wells[0].plate;
    drawPlates();
    return matchingWells.size;
  }

  registerSearch(container.closest(".card"), markWells, getMatcher);
  if (shouldMarkThumbnails) container.querySelector(".legend").append(createElement("span", {}, "• has pictures"));
  drawPlates();
}

document.querySelectorAll("#plate-maps").forEach(initializePlateMaps);
