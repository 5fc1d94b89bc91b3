// Merges another label file. Labels of unlabelled nuclei are added; every other difference becomes an alternative.
const importer = (() => {
  const normalizeName = (name) => name.toLowerCase().replace(/[\s_.-]/g, "");

  function findColumn(header, role) {
    const names = header.map(normalizeName);
    return data.columnAliases[role].map((alias) => names.indexOf(normalizeName(alias))).find((index) => index >= 0);
  }

  // Returns a {key, label, cells} per labelled row, or throws an Error that names the first invalid row.
  function parseLabels(bytes) {
    const isHeader = (row) => findColumn(row, "image") !== undefined && findColumn(row, "label") !== undefined;
    const rows = csv.parseRows(bytes, isHeader);
    if (!rows) throw new Error("it is not a CSV file with the columns image and label");
    const headerIndex = rows.findIndex(isHeader);
    const header = rows[headerIndex];
    const columns = ["image", "site", "time", "x", "y", "label"].map((role) => findColumn(header, role));
    const keyColumns = [columns[0], ...columns.slice(3)];
    const names = header.map((name, column) => {
      return data.file.columns.find((other) => normalizeName(other) === normalizeName(name)) ?? (name || `column_${column + 1}`);
    });
    return rows.flatMap((row, index) => {
      const [image, site, time, x, y, label] = columns.map((column) => row[column] ?? "");
      if (index <= headerIndex || !label) return [];
      if (!image) throw new Error(`row ${index + 1} has a label but no image`);
      const point = x || y ? [x, y].map((text) => Number(text.replace(",", ".") || NaN)) : [null, null];
      if ((x || y) && !point.every(Number.isFinite)) throw new Error(`row ${index + 1} has x “${x}” and y “${y}”, not a position`);
      const cells = names.flatMap((name, column) => (row[column] && !keyColumns.includes(column) ? [[name, row[column]]] : []));
      return [{ key: JSON.stringify([image.replaceAll("\\", "/"), site, time, ...point]), label, cells }];
    });
  }

  function mergeLabels(records, source) {
    const resolveKey = createKeyResolver([...store.getKnownKeys(), ...sets.getKeys()]);
    const names = store.getClasses();
    const [added, conflicts] = [new Map(), new Map()];
    for (const record of records) {
      const [key, label] = [resolveKey(record.key), classes.findVariant(record.label, names) ?? record.label];
      if (!names.includes(label)) names.push(label);
      const current = added.get(key)?.[2].label ?? store.getLabel(key);
      const alternative = { key, label, cells: record.cells, source };
      if (!current && !store.isRemoved(key)) added.set(key, store.createChange(key, label, { cells: record.cells }));
      else if (current !== label) conflicts.set(createAlternativeId(alternative), { ...alternative, isConflict: true });
    }
    store.commitChanges([...added.values(), ...[...conflicts].map((entry) => ["alternatives", ...entry])]);
    const equalCount = records.length - added.size - conflicts.size;
    return `${source}: ${formatCount(added.size, "label")} added, ${equalCount} already here, ${formatCount(conflicts.size, "conflict")}.`;
  }

  return {
    async importFiles(files) {
      const messages = [];
      for (const file of files) {
        try {
          messages.push(mergeLabels(parseLabels(new Uint8Array(await file.arrayBuffer())), file.name));
        } catch (error) {
          messages.push(`${file.name} was not imported: ${error.message}.`);
        }
      }
      showMessage(messages.join(" "));
      scrollTo(0, 0);
    },
  };
})();
