// The state in localStorage: the classes, and the edits relative to the label file that the page was built from.
// The stored format is released. Fields may be added, but these keep their names and meanings:
//   classes       the class names, in shortcut order
//   slots         the class of each shortcut, or null, so that removing a class changes no other shortcut
//   version       the digest of the current label file; `versions` lists every earlier one too
//   newestFile    the modification time of the current label file
//   edits         by label key:
//     label         the assigned class, or "" for none; equal to `was` for a skipped nucleus
//     was           the label in the file, or "" for a new nucleus
//     suggested     the reason for the query
//     exported      the nucleus's label in the last export, and `exportTime` the time of that export
//     isCleared     the edit was reverted, and is retained only because the last export contains it
//     revision      a random number, by which undo detects a later edit in another tab
//     cells         the [column, text] pairs of an imported row
//   alternatives  {key, label, source, cells, isConflict} by id: labels that differ from the current ones and await review
//   removed       the keys of labels that were removed from the label file
const store = (() => {
  const [undoStack, redoStack] = [[], []];
  let state = { classes: [], edits: {}, newestFile: 0 };
  let isPersistent = true;

  const getFileLabel = (key) => fileLabels.get(key) ?? "";
  const getEdit = (key) => (state.edits[key]?.isCleared ? undefined : state.edits[key]);
  const getLabelChanges = () => Object.entries(state.edits).filter(([, edit]) => edit.label !== edit.was);
  const getLabel = (key) => (getEdit(key) && getEdit(key).label !== getEdit(key).was ? getEdit(key).label : getFileLabel(key));
  const getUnexported = () => Object.values(state.edits).filter((edit) => edit.label !== (edit.exported ?? edit.was));
  const isOutdated = () => state.version !== data.file.version;

  function getLabels() {
    const labels = new Map(fileLabels);
    for (const [key, { label }] of getLabelChanges()) label ? labels.set(key, label) : labels.delete(key);
    return labels;
  }

  function addSlot(name) {
    if (!state.slots.includes(name)) state.slots[[...state.slots, null].indexOf(null)] = name;
  }

  function loadState() {
    if (isPersistent) state = readStorage("labels") ?? state;
    state = { slots: [], versions: [], alternatives: {}, removed: {}, ...state };
    state.classes.forEach(addSlot);
  }

  function addUsedClasses() {
    [...new Set(getLabels().values())].sort().forEach(addSlot);
  }

  // Loads before it saves, because another tab's `storage` event can still be pending.
  function updateState(mutate) {
    loadState();
    const result = mutate();
    addUsedClasses();
    state.classes = state.slots.filter(Boolean);
    isPersistent = writeStorage("labels", state);
    getElement("storage-warning").hidden = isPersistent;
    dispatchEvent(new Event("storechange"));
    return result;
  }

  // A change is [table, key, value], where `table` is "edits", "slots" or "alternatives".
  const readValue = (table, key) => (table === "edits" ? getEdit(key) : (state[table][key] ?? undefined));
  const getRevision = (table, value) => JSON.stringify(table === "edits" ? value && [value.label, value.revision] : value);

  function writeValue(table, key, value) {
    if (table === "edits") {
      // An export cannot be undone, so its record outlives the edit.
      const { exported, exportTime, was = getFileLabel(key) } = state.edits[key] ?? {};
      if (value || exported !== undefined) value = { ...(value ?? { label: was, was, isCleared: true }), exported, exportTime };
    }
    if (table === "slots") state.slots[key] = value ?? null;
    else if (value) state[table][key] = value;
    else delete state[table][key];
  }

  // Applies `changes`, and returns their inverses, each with the revision that it expects.
  function applyChanges(changes) {
    const inverses = changes.map(([table, key, value]) => {
      const inverse = [table, key, readValue(table, key), getRevision(table, value)];
      writeValue(table, key, value);
      return inverse;
    });
    return inverses.reverse();
  }

  function commitChanges(changes) {
    if (!changes.length) return;
    updateState(() => {
      undoStack.push(applyChanges(changes));
      redoStack.length = 0;
    });
  }

  // Applies the last changes of `source` and returns the keys of the affected edits.
  function replayChanges(source, target) {
    if (!source.length) return [];
    return updateState(() => {
      const changes = source.pop();
      const valid = changes.filter(([table, key, , revision]) => getRevision(table, readValue(table, key)) === revision);
      const staleCount = changes.length - valid.length;
      showMessage(staleCount ? `Kept ${formatCount(staleCount, "later change")} from another tab or action.` : "");
      if (valid.length) target.push(applyChanges(valid));
      return valid.filter(([table]) => table === "edits").map(([, key]) => key);
    });
  }

  // An outdated page must not reconcile: it would take its older file for the current one.
  updateState(() => (!isOutdated() || data.file.modificationTime >= state.newestFile) && reconcileState(state));
  addEventListener("storage", (event) => {
    if (event.key !== getStorageKey("labels")) return;
    loadState();
    addUsedClasses();
    dispatchEvent(new Event("storechange"));
  });
  addEventListener("beforeunload", (event) => {
    if (!isPersistent && getUnexported().length) event.preventDefault();
  });

  return {
    commitChanges,
    getEdit,
    getFileLabel,
    getLabel,
    getLabelChanges,
    getLabels,
    getUnexported,
    isOutdated,
    getSlots: () => state.slots,
    getClasses: () => state.slots.filter(Boolean),
    getKnownKeys: () => [...fileLabels.keys(), ...Object.keys(state.edits), ...Object.keys(state.removed)],
    getAlternatives: () => Object.values(state.alternatives).filter(({ key, label }) => label !== getLabel(key)),
    isRemoved: (key) => !getLabel(key) && Boolean(fileLabels.has(key) || state.removed[key] || state.edits[key]?.exported),
    canUndo: () => undoStack.length > 0,
    canRedo: () => redoStack.length > 0,
    undoChanges: () => replayChanges(undoStack, redoStack),
    redoChanges: () => replayChanges(redoStack, undoStack),
    addClass: (name) => updateState(() => addSlot(name)),
    adoptFile: () => updateState(() => reconcileState(state)),
    discardEdits: () => commitChanges(Object.keys(state.edits).map((key) => ["edits", key, undefined])),
    // Returns the change that sets the label of `key`. `fields` are further fields of the edit.
    createChange: (key, label, fields = {}) => [
      "edits",
      key,
      { ...getEdit(key), ...fields, label, was: getFileLabel(key), revision: Math.floor(Math.random() * 2 ** 31) },
    ],
    markExported: () =>
      updateState(() => {
        for (const edit of Object.values(state.edits)) {
          if (edit.label === edit.was && edit.exported === undefined) continue;
          Object.assign(edit, { exported: edit.label, exportTime: Date.now() / 1000 });
        }
      }),
  };
})();
