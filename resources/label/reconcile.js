// Updates the stored state to the embedded label file. The file takes precedence over every label that was exported
// before it was written. Each label that this drops, revives or overrides becomes an alternative, for review.
const MAX_SNAPSHOT_LENGTH = 1e6; // characters; all studies share the quota of localStorage

const createAlternativeId = (alternative) => JSON.stringify([alternative.source, alternative.key, alternative.label]);

function reconcileState(state) {
  const { version, modificationTime } = data.file;
  const isNewFile = state.version !== version;
  const getFileLabel = (key) => fileLabels.get(key) ?? "";
  const addAlternative = (alternative) => (state.alternatives[createAlternativeId(alternative)] = alternative);
  const resolveKey = isNewFile ? createKeyResolver([...fileLabels.keys()]) : (key) => key;

  function addFormerLabel(formerKey, label, cells) {
    const key = fileLabels.has(formerKey) || !label ? formerKey : resolveKey(formerKey);
    if (label !== getFileLabel(key)) addAlternative({ key, label, cells, source: "the earlier labels" });
    if (!fileLabels.has(key)) state.removed[key] = true;
  }

  function compareWithSnapshot() {
    // A version that was seen before was restored on purpose.
    const snapshot = state.versions.includes(version) ? null : readStorage("snapshot");
    const formerLabels = snapshot?.version === state.version ? (snapshot?.labels ?? []) : [];
    for (const [key, label, cells] of formerLabels) {
      const edit = state.edits[key];
      if (!edit || (edit.label === edit.was && edit.exported === undefined)) addFormerLabel(key, label, cells);
    }
    for (const key of Object.keys(state.removed).filter((key) => fileLabels.has(key))) {
      if (snapshot && !state.edits[key]) addFormerLabel(key, "");
      delete state.removed[key];
    }
    const labels = rowKeys.flatMap((key, row) => (key ? [[key, fileLabels.get(key), getExtraCells(row)]] : []));
    writeStorage("snapshot", JSON.stringify(labels).length <= MAX_SNAPSHOT_LENGTH ? { version, labels } : null);
  }

  function getExtraCells(row) {
    const { columns, rows, columnIndices } = data.file;
    const keyColumns = ["image", "x", "y", "label"].map((role) => columnIndices[role]);
    return columns.flatMap((name, column) => (rows[row][column] && !keyColumns.includes(column) ? [[name, rows[row][column]]] : []));
  }

  if (isNewFile) compareWithSnapshot();
  for (const [key, edit] of Object.entries(state.edits)) {
    const label = getFileLabel(key);
    if (edit.exported !== undefined) edit.exportTime ??= Date.now() / 1000;
    const isExportRead = isNewFile && edit.exportTime <= modificationTime;
    const isSkip = edit.label === edit.was && edit.exported === undefined;
    const isFileChanged = label !== edit.was;
    if (isSkip ? isFileChanged : label === edit.label && (isFileChanged || isExportRead)) {
      delete state.edits[key];
      if (!label) state.removed[key] = true;
    } else if (!isSkip && edit.label === edit.exported && (isExportRead || isFileChanged)) {
      delete state.edits[key];
      addFormerLabel(key, edit.label, edit.cells ?? (edit.suggested && [["suggested", edit.suggested]]));
    } else if (isFileChanged) {
      if (label !== edit.exported) addAlternative({ key, label, source: "the label file" });
      Object.assign(edit, { was: label, isCleared: undefined, exported: undefined, exportTime: undefined });
    }
  }
  for (const [id, { key, label }] of Object.entries(state.alternatives)) {
    if (!state.edits[key] && label === getFileLabel(key)) delete state.alternatives[id];
  }
  state.versions = [...new Set([...state.versions, version])];
  Object.assign(state, { version, newestFile: Math.max(isNewFile ? 0 : state.newestFile, modificationTime) });
}
