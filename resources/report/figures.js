// Finds points and named panels in a figure, and steps through a panel's points with the arrow keys.
const MAX_MARKERS = 30; // per panel
const MAX_MARKER_LABELS = 5;

// Positions `element` on a panel's hover target, in percent so that it follows a resize.
function placeOnTarget(element, panel, [x, y]) {
  const { width, height } = panel.querySelector("svg").viewBox.baseVal;
  Object.assign(element.style, { left: `${(100 * x) / width}%`, top: `${(100 * y) / height}%` });
  element.classList.toggle("right-half", x > width / 2);
  return panel.appendChild(element);
}

function initializePanel(panel) {
  const script = panel.querySelector(".hover-targets");
  const loadTargets = memoize(async () => {
    const targets = script ? await readPayload(script) : [];
    return { targets, findMatches: createMatcher(targets.map(([, , [title, lines]]) => `${title}\t${lines[0] ?? ""}`)) };
  });
  let [matches, position] = [null, -1];

  panel.onkeydown = async (event) => {
    const step = ARROW_STEPS[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    const { targets } = await loadTargets();
    const indices = matches?.length ? matches : [...targets.keys()];
    position = Math.max(0, Math.min(position + (step ?? 0), indices.length - 1));
    const target = targets[indices[position]];
    showTooltip(target[2], placeOnTarget(highlight, panel, target), { isPinned: !step, isKeyboard: true });
  };

  async function markMatches(input) {
    const { targets, findMatches } = await loadTargets();
    const query = input.value.trim();
    [matches, position] = [query ? findMatches(query) : null, -1];
    for (const marker of panel.querySelectorAll(".match")) marker.remove();
    const marked = matches?.slice(0, Math.min(matches.exactCount || MAX_MARKERS, MAX_MARKERS)) ?? [];
    for (const index of marked) {
      const label = marked.length <= MAX_MARKER_LABELS ? [createElement("span", {}, targets[index][2][0])] : [];
      placeOnTarget(createElement("div", { className: "highlight match" }, ...label), panel, targets[index]);
    }
    if (!panel.dataset.name) return matches?.exactCount || (matches?.length ?? 0);
    const isMatch = createMatcher([panel.dataset.name])(query).length > 0;
    panel.hidden = query ? !isMatch && !matches.length : "isExtra" in panel.dataset;
    return Number(!panel.hidden);
  }

  return { loadTargets, markMatches };
}

for (const container of document.querySelectorAll(".panels")) {
  const panels = [...container.children].map(initializePanel);
  const markPanels = async (input) => (await Promise.all(panels.map((panel) => panel.markMatches(input)))).reduce((a, b) => a + b, 0);
  registerSearch(container.closest(".card"), markPanels, () => Promise.all(panels.map((panel) => panel.loadTargets())));
}
