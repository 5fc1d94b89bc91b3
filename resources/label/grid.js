// The tiles of the displayed set of nuclei, the current nucleus and the selection.
const HINTS = { rare: "rare class", uncertain: "uncertain", varied: "unusual", doubted: "looks wrong" };
const SET_DESCRIPTIONS = {
  diverse: "A varied sample, with similar nuclei side by side. A group is not a class: judge each nucleus.",
  informative:
    "The nuclei that would teach the model most, grouped by its guess. These are hard cases, so the guess is often " +
    "wrong. Skip those that you cannot tell.",
  mislabeled:
    "Your labels that the model disputes most. Often it is the model that errs: give a nucleus its right class, or " +
    "skip it to keep its label.",
  labeled: "The labels of this class, newest first. Give a nucleus another class, or press X to remove its label.",
  conflicts: "The label file gives each of these nuclei several classes, so the run uses none. Correct or remove the wrong label.",
};

const grid = (() => {
  const { getCells } = sets;
  const isPending = (cell) => !store.getEdit(cell.key);
  const selection = new Set();
  let displayedSet;
  let browsedClass = "";
  let cells = [];
  let current;

  // `className` is the class whose labels `set` lists, or "".
  function showSet(set, className = "") {
    [displayedSet, browsedClass, cells] = [set, className, getCells(set)];
    current = (!className && cells.find(isPending)) || cells[0];
    selection.clear();
    getElement("set-description").textContent = SET_DESCRIPTIONS[set?.kind] ?? "";
    getElement("groups").replaceChildren(...(set?.groups ?? []).map(renderGroup));
    getElement("next-set").hidden = !set?.getNext;
    drawThumbnails();
    updateTiles();
  }

  const showFirstPendingSet = () => showSet(sets.all.find((set) => getCells(set).some(isPending)) ?? sets.all[0]);
  const browseClass = (name) => (name ? showSet(sets.createClassSet(name), name) : showFirstPendingSet());
  getElement("browse").onchange = (event) => browseClass(event.target.value);

  function renderGroup(group) {
    const button = createElement("button", { tabIndex: -1, onclick: () => selectPending(group) }, browsedClass ? "Select all" : "Select the rest");
    const header = createElement("header", {}, createElement("h2", {}, group.title), button);
    const tiles = createElement("div", { className: "tiles" }, ...group.cells.map(renderTile));
    return createElement("section", { className: "group" }, header, tiles);
  }

  function renderTile(cell) {
    const canvas = createElement("canvas", { width: 224, height: 224 });
    const onclick = (event) => handleClick(cell, event);
    cell.tile = createElement("button", { className: "tile", onclick });
    cell.tile.append(canvas, createElement("span", { className: "tag" }));
    return cell.tile;
  }

  function drawThumbnails() {
    for (const cell of cells) thumbnails.drawCell(cell.tile.firstChild, cell);
    drawDetails();
  }

  function drawDetails() {
    if (!current) return;
    getElement("caption").textContent = current.caption;
    thumbnails.drawCell(getElement("detail-view"), current, 1);
    drawAdjacentFrames(current);
  }

  function updateTiles() {
    for (const cell of cells) {
      const [label, isEdited] = [store.getLabel(cell.key), !isPending(cell)];
      const isSkipped = isEdited && label === store.getFileLabel(cell.key);
      const hint = cell.hasPrediction ? HINTS[cell.reason] : "";
      const text = label || (isSkipped ? "skipped" : isEdited || browsedClass ? "removed" : hint);
      Object.assign(cell.tile, { tabIndex: cell === current ? 0 : -1, ariaLabel: `${text || "unlabelled"}: ${describeKey(cell.key)}` });
      cell.tile.lastChild.textContent = text;
      cell.tile.classList.toggle("labelled", Boolean(label));
      cell.tile.classList.toggle("skipped", isEdited && !label);
      cell.tile.classList.toggle("current", cell === current);
      cell.tile.setAttribute("aria-pressed", selection.has(cell));
      if (label) cell.tile.style.setProperty("--class-color", getClassColor(label));
    }
    replaceKeepingFocus(getElement("sets"), sets.all.map(renderSetButton));
    const options = store.getClasses().map((name) => new Option(name, name, false, name === browsedClass));
    getElement("browse").replaceChildren(new Option("Browse my labels…", ""), ...options);
    getElement("target").textContent = selection.size ? `${selection.size} selected` : "the framed nucleus";
    if (getElement("detail-view").cell !== current) drawDetails();
  }

  function renderSetButton(set) {
    const setCells = getCells(set);
    const editCount = setCells.length - setCells.filter(isPending).length;
    const counter = createElement("small", {}, `${editCount}/${setCells.length}`);
    const button = createElement("button", { onclick: () => showSet(set) }, set.title, counter);
    button.setAttribute("aria-current", set === displayedSet);
    return button;
  }

  function setCurrent(cell) {
    current = cell ?? current;
    updateTiles();
    current?.tile.scrollIntoView({ block: "nearest" });
    if (document.activeElement.matches("body, .tile")) focusCurrent();
  }

  function focusCurrent() {
    document.activeElement.blur();
    current?.tile.focus();
  }

  function moveTo(cell) {
    setCurrent(cell);
    focusCurrent();
  }

  // A plain click starts no selection, so that viewing a nucleus never includes it in a later edit.
  function handleClick(cell, event) {
    if (selection.size || event.shiftKey || event.ctrlKey || event.metaKey) toggleSelection(cell, event.shiftKey);
    else setCurrent(cell);
  }

  function toggleSelection(cell, isRange = false) {
    const bounds = [cells.indexOf(current), cells.indexOf(cell)];
    if (isRange) cells.slice(Math.min(...bounds), Math.max(...bounds) + 1).forEach((member) => selection.add(member));
    else if (!selection.delete(cell)) selection.add(cell);
    current = cell;
    updateTiles();
  }

  function selectPending(group) {
    const pending = group.cells.filter((cell) => browsedClass || isPending(cell));
    pending.forEach((cell) => selection.add(cell));
    current = pending[0] ?? current;
    updateTiles();
  }

  // Commits `createChanges(cell)` for each selected nucleus, or for the current one if the selection is empty.
  function editSelection(createChanges, shouldAdvance) {
    if (!current) return;
    const targets = selection.size ? cells.filter((cell) => selection.has(cell)) : [current];
    const following = cells.slice(cells.indexOf(targets[0]) + 1);
    selection.clear();
    showMessage("");
    store.commitChanges(targets.flatMap(createChanges));
    setCurrent(!shouldAdvance ? current : browsedClass ? following[0] : (following.find(isPending) ?? cells.find(isPending)));
  }

  // Removing a label that is not in the file deletes its edit, so that the nucleus is pending again.
  function createLabelChange(key, label, fields) {
    return label || store.getFileLabel(key) ? store.createChange(key, label, fields) : ["edits", key, undefined];
  }

  // `direction` is 1 for the row below and -1 for the row above.
  function findInAdjacentRow(direction) {
    const origin = current.tile.getBoundingClientRect();
    const getDistance = (cell) => {
      const bounds = cell.tile.getBoundingClientRect();
      const verticalOffset = (bounds.top - origin.top) * direction;
      return verticalOffset > 1 ? verticalOffset * 1e4 + Math.abs(bounds.left - origin.left) : Infinity;
    };
    return cells.reduce((nearest, cell) => (getDistance(cell) < getDistance(nearest) ? cell : nearest), current);
  }

  return {
    drawThumbnails,
    updateTiles,
    createLabelChange,
    focusCurrent,
    showFirstPendingSet,
    showNextSet() {
      if (!displayedSet?.getNext) return;
      showSet(displayedSet.getNext(), browsedClass);
      scrollTo(0, 0);
      focusCurrent();
    },
    followClass: (oldName, newName) => oldName === browsedClass && browseClass(newName),
    assignLabel: (name) => editSelection((cell) => [createLabelChange(cell.key, name, { suggested: cell.reason })], true),
    skipSelection: () => editSelection((cell) => (isPending(cell) ? [store.createChange(cell.key, store.getLabel(cell.key))] : []), true),
    clearLabels: () => editSelection((cell) => [createLabelChange(cell.key, "")], false),
    moveHorizontally: (offset) => moveTo(cells[cells.indexOf(current) + offset]),
    moveVertically: (direction) => current && moveTo(findInAdjacentRow(direction)),
    toggleCurrent: () => current && toggleSelection(current),
    selectGroup: () => current && selectPending(displayedSet.groups.find((group) => group.cells.includes(current))),
    clearSelection() {
      selection.clear();
      updateTiles();
    },
    // Frames the first nucleus that has one of `keys`.
    revealKeys(keys) {
      const keySet = new Set(keys);
      const isAffected = (cell) => keySet.has(cell.key);
      const set = sets.all.find((candidate) => getCells(candidate).some(isAffected));
      if (set && !cells.some(isAffected)) showSet(set);
      setCurrent(cells.find(isAffected));
    },
  };
})();
