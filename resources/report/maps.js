// Shows one of the map's colorings at a time, chosen from a list. Without JavaScript, all are shown.
const coloredMaps = [...document.querySelectorAll("[id^=card-map_by_]")];

function showColoredMap(selectedIndex) {
  coloredMaps.forEach((card, index) => {
    card.style.display = index === selectedIndex ? "" : "none";
    card.querySelector("select").selectedIndex = selectedIndex;
  });
}

if (coloredMaps.length > 1) {
  const columns = coloredMaps.map((card) => card.querySelector("h3").textContent.replace("The map, coloured by ", ""));
  for (const card of coloredMaps) {
    const select = createElement("select", {}, ...columns.map((column) => new Option(column)));
    select.addEventListener("change", () => {
      const index = select.selectedIndex;
      showColoredMap(index);
      coloredMaps[index].querySelector("select").focus();
    });
    card.querySelector("h3").after(createElement("div", { className: "controls" }, createElement("label", {}, "Column ", select)));
  }
  showColoredMap(0);
}
