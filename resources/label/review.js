// Lists the alternatives: labels of another file that are missing here, or that conflict with the current ones.
const review = (() => {
  const MAX_ROW_COUNT = 6;
  const formatLabel = (label) => (label ? `“${label}”` : "no label");

  function createButton(text, alternatives, isAccepted) {
    const onclick = () => {
      const accepted = isAccepted ? new Map(alternatives.map((alternative) => [alternative.key, alternative])).values() : [];
      store.commitChanges([
        ...[...accepted].map(({ key, label, cells }) => store.createChange(key, label, { cells })),
        ...alternatives.map((alternative) => ["alternatives", createAlternativeId(alternative), undefined]),
      ]);
    };
    return createElement("button", { onclick }, text);
  }

  function renderConflict(alternative) {
    const canvas = createElement("canvas", { width: 224, height: 224 });
    thumbnails.drawCell(canvas, sets.getCell(alternative.key));
    const keep = createButton(`Keep ${formatLabel(store.getLabel(alternative.key))}`, [alternative], false);
    const use = createButton(`Use ${formatLabel(alternative.label)}`, [alternative], true);
    return createElement("li", {}, canvas, createElement("div", {}, createElement("small", {}, describeKey(alternative.key)), keep, use));
  }

  function renderSection(alternatives) {
    const [{ source }] = alternatives;
    const isMissing = !isConflict(alternatives[0]);
    const heading = isMissing
      ? `The label file lacks ${alternatives.length.toLocaleString("en")} of ${source}`
      : `${formatCount(alternatives.length, "conflict")} with ${source}`;
    const section = createElement("section", { className: "notice" }, createElement("h2", {}, heading));
    if (isMissing) {
      const counts = [...Map.groupBy(alternatives, ({ label }) => label)].map(([name, { length }]) => `${length} ${name}`);
      section.append(createElement("p", {}, `${counts.join(", ")}. If another person's file replaced yours, restore them to have both.`));
    } else {
      section.append(createElement("ul", {}, ...alternatives.slice(0, MAX_ROW_COUNT).map(renderConflict)));
      if (alternatives.length > MAX_ROW_COUNT) section.append(createElement("p", {}, "The others appear as you settle these."));
    }
    section.append(
      createButton(isMissing ? "Restore them" : `Use all of ${source}`, alternatives, true),
      createButton(isMissing ? "Leave them out" : "Keep all current labels", alternatives, false),
    );
    return section;
  }

  const isConflict = (alternative) => Boolean(alternative.isConflict || store.getLabel(alternative.key));

  return {
    renderAlternatives() {
      const groups = Map.groupBy(store.getAlternatives(), (alternative) => `${isConflict(alternative)} ${alternative.source}`);
      replaceKeepingFocus(getElement("review"), [...groups.values()].map(renderSection));
    },
  };
})();
