// The tooltip. Hovering or an arrow key shows it, and a click or Enter pins it.
const MAX_TARGET_DISTANCE = 30; // CSS pixels
const NO_THUMBNAIL_PENALTY = 14; // added to the distance of a hover target without thumbnails
const ARROW_STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };
const tooltip = document.getElementById("tooltip");
const highlight = createElement("div", { className: "highlight" });
let keyboardAnchor = null; // the anchor of a tooltip opened by keyboard, which follows it on scroll
let previousFocus = null;

function showTooltip([title, lines, requests], anchor, { isPinned = false, isKeyboard = false }) {
  tooltip.replaceChildren(
    createElement("button", { ariaLabel: "Close", onclick: hideTooltip }, "×"),
    createElement("h3", {}, title),
    ...lines.map((line) => createElement("p", {}, line)),
    ...(thumbnails.images.length ? requests : []).flatMap(([caption, setIndex]) => [
      createElement("h4", {}, caption),
      createElement("div", { className: "thumbnails" }, ...renderThumbnails(setIndex)),
    ]),
  );
  tooltip.hidden = false;
  tooltip.classList.toggle("pinned", isPinned);
  keyboardAnchor = isKeyboard ? anchor : null;
  positionTooltip(anchor);
  if (isPinned && document.activeElement !== tooltip) {
    previousFocus = document.activeElement;
    tooltip.focus({ preventScroll: true });
  }
}

function positionTooltip(anchor) {
  const bounds = anchor.getBoundingClientRect();
  tooltip.style.left = tooltip.style.top = 0;
  const { width, height } = tooltip.getBoundingClientRect();
  const left = bounds.right + 12 + width < innerWidth ? bounds.right + 12 : bounds.left - 12 - width;
  tooltip.style.left = `${Math.max(left, 8)}px`;
  tooltip.style.top = `${Math.max(Math.min(bounds.top, innerHeight - height - 8), 8)}px`;
}

function hideTooltip() {
  if (tooltip.contains(document.activeElement)) previousFocus?.focus({ preventScroll: true });
  tooltip.hidden = true;
  tooltip.classList.remove("pinned");
  keyboardAnchor = null;
  highlight.remove();
}

// Returns the panel's hover target nearest to the pointer, or null if none is within MAX_TARGET_DISTANCE.
async function findNearestTarget(panel, { clientX, clientY }) {
  const targets = await readPayload(panel.querySelector(".hover-targets"));
  const { left, top, width } = panel.getBoundingClientRect();
  const scale = width / panel.querySelector("svg").viewBox.baseVal.width;
  let [nearest, minDistance] = [null, MAX_TARGET_DISTANCE];
  for (const target of targets) {
    let distance = Math.hypot(left + target[0] * scale - clientX, top + target[1] * scale - clientY);
    if (distance >= minDistance) continue;
    const [, , requests] = target[2];
    if (thumbnails.images.length && distance > 2 && !requests.some(([, setIndex]) => hasThumbnails(setIndex))) {
      distance += NO_THUMBNAIL_PENALTY;
    }
    if (distance < minDistance) [nearest, minDistance] = [target, distance];
  }
  return nearest;
}

function showElementTooltip(element, options, cell = null) {
  highlight.remove();
  showTooltip(JSON.parse(element.dataset.tooltip), element.matches("tr") ? cell ?? element.cells[0] : element, options);
}

async function updateTooltip(event, isPinned) {
  if (tooltip.contains(event.target)) return;
  const element = event.target.closest?.("[data-tooltip], .panel:has(.hover-targets)");
  const target = element?.matches(".panel") && (await findNearestTarget(element, event));
  if (!isPinned && tooltip.classList.contains("pinned")) return;
  if (target) showTooltip(target[2], placeOnTarget(highlight, element, target), { isPinned });
  else if (element?.dataset.tooltip) showElementTooltip(element, { isPinned }, event.target.closest("td"));
  else hideTooltip();
}

// A table, matrix or plate is one tab stop. The arrow keys move the focus among its elements with a tooltip.
function moveFocus(event) {
  const items = [...(event.target.closest(".scroll")?.querySelectorAll("[data-tooltip]") ?? [])];
  const [step, isVertical] = [ARROW_STEPS[event.key], /Up|Down/.test(event.key)];
  if (!items.length || (!isVertical && items[0].matches("tr"))) return;
  const index = items.indexOf(event.target);
  const following = step > 0 || index < 0 ? items.slice(index + 1) : items.slice(0, index).reverse();
  const isInColumn = (item) => item.getBoundingClientRect().left === event.target.getBoundingClientRect().left;
  const next = (isVertical && index >= 0 && following.find(isInColumn)) || following[0];
  if (!next) return;
  event.preventDefault();
  next.focus();
  showElementTooltip(next, { isKeyboard: true });
}

addEventListener("pointermove", (event) => event.pointerType === "mouse" && updateTooltip(event, false));
addEventListener("click", (event) => updateTooltip(event, true));
addEventListener("scroll", () => (keyboardAnchor ? positionTooltip(keyboardAnchor) : hideTooltip()));
addEventListener("keydown", (event) => {
  if (event.key === "Escape" || event.key === "Tab") hideTooltip();
  else if (event.key in ARROW_STEPS) moveFocus(event);
  else if (event.key === "Enter" && event.target.dataset.tooltip) {
    event.preventDefault();
    showElementTooltip(event.target, { isPinned: true, isKeyboard: true });
  }
});
