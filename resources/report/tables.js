// Sorts and filters all rows of a table's payload. Only the leading rows of the result are in the document.
const compareNaturally = new Intl.Collator(undefined, { numeric: true }).compare;

function initializeTable(table) {
  const card = table.closest(".card");
  const moreButton = card.querySelector(".more-rows");
  const pageSize = Number(table.dataset.pageSize);
  let order, matches;

  const loadData = memoize(async () => {
    const data = await readPayload(card.querySelector(".table-data"));
    const rowTexts = data.columns[0].texts.map((_, index) => data.columns.map(({ texts }) => texts[index]).join("\t"));
    order = matches = [...rowTexts.keys()];
    return { ...data, highlighted: new Set(data.highlighted), findMatches: createMatcher(rowTexts) };
  });

  function renderRows({ columns, tooltips, highlighted }, rowCount) {
    table.tBodies[0].replaceChildren(...matches.slice(0, rowCount).map((index) => {
      const cells = columns.map(({ texts, ranks }) => createElement("td", { className: ranks ? "number" : "" }, texts[index]));
      const row = createElement("tr", { className: highlighted.has(index) ? "highlighted" : "" }, ...cells);
      if (tooltips[index]) Object.assign(row, { tabIndex: -1 }).dataset.tooltip = JSON.stringify(tooltips[index]);
      return row;
    }));
    if (!moreButton) return;
    moreButton.hidden = matches.length <= rowCount;
    moreButton.textContent = `Show more (${rowCount.toLocaleString("en")} of ${matches.length.toLocaleString("en")} rows)`;
  }

  async function filterRows() {
    const data = await loadData();
    matches = data.findMatches(card.querySelector("input[type=search]")?.value ?? "", order);
    renderRows(data, pageSize);
    table.parentElement.scrollTop = 0;
    return matches.length;
  }

  async function sortRows(header) {
    const { texts, ranks } = (await loadData()).columns[header.cellIndex];
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    // A missing number has the rank -1, and sorts last in both directions.
    order = order.toSorted(ranks
      ? (a, b) => (ranks[a] < 0) - (ranks[b] < 0) || sign * (ranks[a] - ranks[b])
      : (a, b) => sign * compareNaturally(texts[a], texts[b]));
    for (const other of header.parentElement.cells) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    await filterRows();
  }

  for (const header of table.tHead.rows[0].cells) header.onclick = () => sortRows(header);
  if (moreButton) moreButton.onclick = async () => renderRows(await loadData(), 2 * table.tBodies[0].rows.length);
  registerSearch(card, filterRows, loadData);
}

document.querySelectorAll(".sortable").forEach(initializeTable);
