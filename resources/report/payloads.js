// Reads the script elements of medml/report/payloads.py, and saves the embedded files.
const payloadCache = new Map();

function decompressElement(script) {
  const text = atob(script.textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function readPayload(script) {
  if (!payloadCache.has(script)) {
    const isCompressed = script.type === "application/gzip";
    payloadCache.set(script, isCompressed ? decompressElement(script).json() : JSON.parse(script.textContent));
  }
  return payloadCache.get(script);
}

const embeddedFiles = new Map([...document.querySelectorAll("script[data-path]")].map((script) => [script.dataset.path, script]));

function markMissingFile(link) {
  link.classList.toggle("missing", !embeddedFiles.has(link.dataset.file));
}

document.querySelectorAll("a[data-file]").forEach(markMissingFile);
addEventListener("click", async (event) => {
  const path = event.target.closest?.("a[data-file]")?.dataset.file;
  if (!embeddedFiles.has(path)) return;
  event.preventDefault();
  const href = URL.createObjectURL(await decompressElement(embeddedFiles.get(path)).blob());
  createElement("a", { href, download: path.replace(/^report\//, "").replaceAll("/", "_") }).click();
});
