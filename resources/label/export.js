// Exports labels.csv: the existing rows in their order, relabelled or removed as edited, and then the new rows.
const labelFile = (() => {
  const { rows, labelKeys, columnIndices, inheritedColumns, groupColumn } = data.file;
  const rowsByImage = new Map(labelKeys.map((key, row) => [key?.[0] ?? rows[row][columnIndices.image], rows[row]]));

  // Returns the columns, and a {key, label, row} per row.
  function buildTable() {
    const edits = new Map(store.getLabelChanges());
    const newEdits = [...edits].filter(([key, edit]) => edit.label && !fileLabels.has(key));
    const importedColumns = newEdits.flatMap(([, edit]) => (edit.cells ?? []).map(([name]) => name));
    const columns = [...new Set([...data.file.columns, ...importedColumns])];
    const existing = rows.flatMap((cells, index) => {
      const [key, row] = [rowKeys[index], columns.map((_, column) => cells[column] ?? "")];
      if (edits.has(key)) row[columnIndices.label] = edits.get(key).label;
      return edits.get(key)?.label === "" ? [] : [{ key, label: store.getLabel(key), row }];
    });
    const added = newEdits.map(([key, edit]) => ({ key, label: edit.label, row: createRow(columns, JSON.parse(key), edit) }));
    return { columns, records: [...existing, ...added] };
  }

  function createRow(columns, [image, site, time, x, y], { label, suggested, cells = [] }) {
    const row = columns.map(() => "");
    for (const column of inheritedColumns) row[column] = rowsByImage.get(image)?.[column] ?? "";
    for (const [role, value] of Object.entries({ image, site, time, x, y, label, suggested })) {
      if (role in columnIndices) row[columnIndices[role]] = String(value ?? "");
    }
    for (const [name, text] of cells) row[columns.indexOf(name)] = text;
    return row;
  }

  // Cross-validation groups labels by the first of these units that has several values.
  function chooseGrouping(records) {
    const getImage = ({ key }) => JSON.parse(key)[0];
    const nucleusGrouping = ["nucleus", ({ key }) => key];
    const groupings = [
      [data.file.columns[groupColumn], ({ row }) => row[groupColumn]],
      ["well", (record) => data.wells[getImage(record)] ?? getImage(record)],
      // The frames of a movie are grouped by lineage, which the page approximates by nucleus.
      data.isTimeLapse ? nucleusGrouping : ["image", ({ key }) => JSON.parse(key).slice(0, 2).join()],
    ];
    const isUsable = ([, getGroup]) => new Set(records.map(getGroup).filter(Boolean)).size > 1;
    return data.isGrouped ? (groupings.find(isUsable) ?? groupings.at(-1)) : nucleusGrouping;
  }

  return {
    // Returns a sentence for each reason why a run could not train a model on the labels.
    findTrainingProblems() {
      const records = buildTable().records.filter(({ label }) => label && !data.excludedClasses.includes(label));
      const recordsByClass = Map.groupBy(records, ({ label }) => label);
      const [unit, getGroup] = chooseGrouping(records);
      const problems = recordsByClass.size < 2 ? ["A model needs labels of at least two classes."] : [];
      const dates = [...recordsByClass.keys()].filter(classes.isDate);
      for (const [name, members] of recordsByClass) {
        if (members.length === 1) problems.push(`“${name}” has one label, and needs at least two.`);
        else if (new Set(members.map(getGroup)).size < 2) problems.push(`“${name}” is labelled in one ${unit}, and needs at least two.`);
        if (dates.includes(name) && dates.length * 2 <= recordsByClass.size) problems.push(`“${name}” is read as a date: rename it.`);
      }
      return problems;
    },
    downloadCsv() {
      store.markExported();
      const { columns, records } = buildTable();
      const text = csv.formatRows([columns, ...records.map(({ row }) => row)]);
      createElement("a", { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: "labels.csv" }).click();
    },
  };
})();
