// The class list, and adding, renaming, merging and removing classes.
const CLASS_SHORTCUTS = [..."1234567890qwertyuiop"];
const getClassColor = (name) => data.colors[store.getSlots().indexOf(name) % data.colors.length];

const classes = (() => {
  const datePattern = new RegExp(`^(?:${data.patterns.date})$`, "i");
  const isDate = (name) => datePattern.test(name);
  const cleanName = (text) => text.normalize("NFC").replace(/\s+/g, " ").trim();
  const getClassKeys = (name) => [...store.getLabels()].filter(([, label]) => label === name).map(([key]) => key);
  const describeDate = (name) => `“${name}” is read as a date by spreadsheets and by medml. Choose another name.`;
  let editedName;

  // Names with equal results are one class in a run: see `normalize_class_names`.
  function normalizeName(name) {
    const folded = name.normalize("NFKC").toUpperCase().toLowerCase().replace(/\.+$|\s/g, "");
    return folded.replace(/^(-?\d+),(\d+)$/, "$1.$2").replace(/^(-?\d+)\.0$/, "$1");
  }

  function findVariant(name, names = store.getClasses()) {
    return names.includes(name) ? name : names.find((other) => normalizeName(other) === normalizeName(name));
  }

  // Gives the labels of `name` to the class `target`, or removes them if `target` is "".
  function replaceClass(name, target) {
    const slot = target && !store.getClasses().includes(target) ? target : undefined;
    const changes = getClassKeys(name).map((key) => grid.createLabelChange(key, target));
    getElement("class-dialog").close(); // first, so that the focus returns to the class list
    store.commitChanges([...changes, ["slots", store.getSlots().indexOf(name), slot]]);
    grid.followClass(name, target);
  }

  function openDialog(name) {
    editedName = getElement("class-rename").value = name;
    getElement("class-dialog-title").textContent = `${name}: ${formatCount(getClassKeys(name).length, "label")}`;
    getElement("class-error").textContent = "";
    getElement("class-dialog").showModal();
    getElement("class-rename").select();
  }

  function renderRow(name, index, count) {
    const button = createElement("button", { className: "label-button", onclick: () => grid.assignLabel(name) });
    if (index < CLASS_SHORTCUTS.length) button.append(createElement("kbd", {}, CLASS_SHORTCUTS[index].toUpperCase()));
    button.append(createElement("span", {}, name), createElement("small", {}, count.toLocaleString("en")));
    const title = `Rename, merge or remove ${name}`;
    const editButton = createElement("button", { className: "edit", title, ariaLabel: title, onclick: () => openDialog(name) }, "…");
    const row = createElement("div", { className: "class" }, button, editButton);
    row.style.setProperty("--class-color", getClassColor(name));
    return row;
  }

  getElement("new-class").onsubmit = (event) => {
    event.preventDefault();
    const name = cleanName(getElement("class-name").value);
    const variant = findVariant(name);
    getElement("class-name").value = "";
    if (!name) grid.focusCurrent();
    else if (variant) showMessage(`“${name}” is the class “${variant}”: case and spaces do not distinguish classes.`);
    else if (isDate(name)) showMessage(describeDate(name));
    else {
      store.addClass(name);
      showMessage(`Added “${name}”. Type another class, or press Esc to start labelling.`);
    }
  };
  getElement("class-form").onsubmit = (event) => {
    event.preventDefault();
    const name = cleanName(getElement("class-rename").value);
    const variant = name !== editedName && findVariant(name, store.getClasses().filter((other) => other !== editedName));
    if (!name || (!variant && isDate(name))) getElement("class-error").textContent = name ? describeDate(name) : "Type a name.";
    else if (name === editedName) getElement("class-dialog").close();
    else if (!variant || confirm(`Merge “${editedName}” into “${variant}”?`)) replaceClass(editedName, variant || name);
  };
  getElement("class-remove").onclick = () => {
    const count = getClassKeys(editedName).length;
    if (!count || confirm(`Remove “${editedName}” and its ${formatCount(count, "label")}?`)) replaceClass(editedName, "");
  };
  getElement("class-cancel").onclick = () => getElement("class-dialog").close();

  return {
    findVariant,
    getClassKeys,
    isDate,
    renderList() {
      const labelsByClass = Map.groupBy(store.getLabels().values(), (label) => label);
      const rows = store.getSlots().flatMap((name, index) => (name ? [renderRow(name, index, labelsByClass.get(name)?.length ?? 0)] : []));
      replaceKeepingFocus(getElement("classes"), rows);
      getElement("class-names").replaceChildren(...store.getClasses().map((name) => new Option(name)));
    },
  };
})();
