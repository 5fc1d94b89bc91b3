// The sets of nuclei that the grid can show: the queried ones, and the current labels of each class.
const sets = (() => {
  const PAGE_SIZE = 200;
  const getCells = (set) => set?.groups.flatMap((group) => group.cells) ?? [];
  const cellsByKey = new Map();
  for (const cell of data.labeledCells) cellsByKey.set(rowKeys[cell.row], { ...cell, key: rowKeys[cell.row] });
  // A queried nucleus has no row in the file, so it can only match a key that is not in `fileLabels`.
  const resolveKey = createKeyResolver(store.getKnownKeys().filter((key) => !fileLabels.has(key)));
  for (const cell of data.sets.flatMap(getCells)) {
    const key = JSON.stringify(cell.labelKey);
    cell.key = fileLabels.has(key) ? key : resolveKey(key, cell.maxDistance);
    cellsByKey.set(cell.key, cell);
  }
  const getCell = (key) => cellsByKey.get(key) ?? { key, caption: describeKey(key), frames: [] };

  // Returns the page of `keys` that starts at `offset`. `getNext` returns the following page.
  function createPage(title, keys, offset = 0) {
    const stop = Math.min(offset + PAGE_SIZE, keys.length);
    const range = keys.length > PAGE_SIZE ? `${offset + 1} to ${stop} of ` : "";
    const groups = [{ title: `${title}: ${range}${formatCount(keys.length, "label")}`, cells: keys.slice(offset, stop).map(getCell) }];
    return { kind: "labeled", groups, getNext: stop < keys.length && (() => createPage(title, keys, stop)) };
  }

  data.sets.forEach((set, index) => (set.getNext = index + 1 < data.sets.length && (() => data.sets[index + 1])));
  const conflicts = data.file.conflictRows.map((row) => rowKeys[row]);
  const conflictSets = conflicts.length ? [{ ...createPage("Conflicts", conflicts), title: "Conflicts", kind: "conflicts" }] : [];

  return {
    all: [...data.sets, ...conflictSets],
    getCell,
    getCells,
    getKeys: () => [...cellsByKey.keys()],
    createClassSet: (name) => createPage(name, classes.getClassKeys(name).reverse()),
  };
})();
