// String children become text nodes, so user data is never parsed as HTML.
function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const formatCount = (count, noun, plural = `${noun}s`) => `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

function showMessage(text) {
  getElement("message").textContent = text;
}

// Replaces the children of `container`, and moves the focus to the button that has the index of the focused one.
function replaceKeepingFocus(container, children) {
  const index = [...container.querySelectorAll("button")].indexOf(document.activeElement);
  container.replaceChildren(...children);
  const buttons = container.querySelectorAll("button");
  if (index >= 0) buttons[Math.min(index, buttons.length - 1)]?.focus({ preventScroll: true });
}

// JSON in localStorage, under a key of this study. `readStorage` returns null and `writeStorage` false on failure.
const getStorageKey = (name) => `medml.${name}.1.${data.studyId}`;

function readStorage(name) {
  try {
    return JSON.parse(localStorage.getItem(getStorageKey(name)));
  } catch {
    return null;
  }
}

function writeStorage(name, value) {
  try {
    localStorage.setItem(getStorageKey(name), JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
