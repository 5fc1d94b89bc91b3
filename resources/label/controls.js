// The status line, and the handlers of buttons and keyboard shortcuts.
const undoEdit = () => grid.revealKeys(store.undoChanges());
const redoEdit = () => grid.revealKeys(store.redoChanges());
const SHORTCUTS = new Map([
  ["s", grid.skipSelection],
  ["x", grid.clearLabels],
  ["a", grid.selectGroup],
  ["n", grid.showNextSet],
  ["c", () => getElement("class-name").focus()],
  [" ", grid.toggleCurrent],
  ["escape", grid.clearSelection],
  ["arrowleft", () => grid.moveHorizontally(-1)],
  ["arrowright", () => grid.moveHorizontally(1)],
  ["arrowup", () => grid.moveVertically(-1)],
  ["arrowdown", () => grid.moveVertically(1)],
]);

function updateStatus() {
  const [labelCount, changeCount, unexported] = [store.getLabels().size, store.getLabelChanges().length, store.getUnexported()];
  const staleCount = unexported.filter((edit) => edit.exported !== undefined).length;
  const parts = [formatCount(labelCount, "label")];
  if (staleCount) parts.push(`${staleCount} changed since the export`);
  if (unexported.length > staleCount) parts.push(`${unexported.length - staleCount} not yet exported`);
  if (changeCount && !unexported.length) parts.push(`${changeCount} exported, ready for the next run`);
  getElement("status").textContent = parts.join(", ");
  getElement("outdated").hidden = !store.isOutdated();
  getElement("undo").disabled = !store.canUndo();
  getElement("redo").disabled = !store.canRedo();
  getElement("export").disabled = labelCount + changeCount + unexported.length === 0;
  classes.renderList();
  review.renderAlternatives();
}

function exportLabels() {
  const [problems, alternativeCount] = [labelFile.findTrainingProblems(), store.getAlternatives().length];
  const warnings = [
    store.isOutdated() && getElement("outdated-text").textContent,
    alternativeCount && `${formatCount(alternativeCount, "difference")} from other labels, listed at the top of the page, will be left out.`,
    problems.length && ["A run cannot train a model on these labels yet.", ...problems].join("\n"),
  ].filter(Boolean);
  if (!warnings.length || confirm([...warnings, "Export anyway?"].join("\n\n"))) labelFile.downloadCsv();
}

function findAction(event) {
  const [key, { target }] = [event.key.toLowerCase(), event];
  if (event.altKey || getElement("class-dialog").open) return undefined;
  if (key === "escape" && target.matches("input, select")) return grid.focusCurrent;
  if (target.matches("#class-name, select")) return undefined;
  if (key === "z") return event.shiftKey ? redoEdit : undoEdit;
  if (event.ctrlKey || event.metaKey) return key === "y" ? redoEdit : undefined;
  // A focused control handles Space itself, and a slider the arrow keys.
  if (key === " " ? !target.matches("body, .tile") : key.startsWith("arrow") && target.matches("[type=range]")) return undefined;
  // Digits use `event.code`, because `event.key` is a symbol in some keyboard layouts.
  const name = store.getSlots()[CLASS_SHORTCUTS.indexOf(event.code.match(/^Digit(\d)$/)?.[1] ?? key)];
  return name ? () => grid.assignLabel(name) : SHORTCUTS.get(key);
}

getElement("skip").onclick = grid.skipSelection;
getElement("clear").onclick = grid.clearLabels;
getElement("undo").onclick = undoEdit;
getElement("redo").onclick = redoEdit;
getElement("export").onclick = exportLabels;
getElement("adopt").onclick = store.adoptFile;
getElement("next-set").onclick = grid.showNextSet;
getElement("message").onclick = () => showMessage("");
getElement("import").onclick = () => getElement("import-files").click();
getElement("import-files").onchange = async ({ target }) => {
  await importer.importFiles([...target.files]);
  target.value = "";
};
getElement("display-settings").oninput = () => {
  thumbnails.saveSettings();
  grid.drawThumbnails();
  review.renderAlternatives();
};
getElement("discard").onclick = () => {
  if (confirm("Discard every label made in this browser that the study's labels do not have yet?")) store.discardEdits();
};
addEventListener("keydown", (event) => {
  const action = findAction(event);
  if (!action) return;
  event.preventDefault();
  showMessage("");
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});
// Remove the focus after a mouse click, so that Space and the arrow keys control the grid.
addEventListener("click", (event) => {
  if (event.detail && !document.activeElement.matches("#class-name, select, dialog *")) document.activeElement.blur();
});
addEventListener("storechange", () => {
  updateStatus();
  grid.updateTiles();
});

getElement("help").open = store.getClasses().length === 0;
getElement("display-settings").open = innerWidth > 800;
updateStatus();
grid.showFirstPendingSet();
