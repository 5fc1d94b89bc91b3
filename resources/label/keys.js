// Label keys, which are [image, site, time, x, y] as JSON, and the labels of the embedded label file by key.
const fileLabels = new Map();
// A row that repeats a position with another label gets a sixth element, so that each can be edited.
const rowKeys = data.file.labelKeys.map((position, row) => {
  if (!position) return null;
  const label = data.file.labels[row];
  const isConflict = (fileLabels.get(JSON.stringify(position)) ?? label) !== label;
  const key = JSON.stringify(isConflict ? [...position, label] : position);
  fileLabels.set(key, label);
  return key;
});

function describeKey(key) {
  const [image, site, time, x, y] = JSON.parse(key);
  return [image, site && `site ${site}`, time && `time ${time}`, x !== null && `x ${x}, y ${y}`].filter(Boolean).join(", ");
}

// Returns a function that maps a key to the nearest of `keys` on the same nucleus, or to itself if there is none.
// Resegmentation shifts a nucleus's center, and label files differ in the leading directories of a path.
function createKeyResolver(keys) {
  const getFileName = ([image]) => image.split("/").at(-1);
  const positionsByName = Map.groupBy([...keys].map((key) => JSON.parse(key)), getFileName);
  const isSamePath = (first, second) => `/${first}`.endsWith(`/${second}`) || `/${second}`.endsWith(`/${first}`);
  const isSameIndex = (first, second) => !first || !second || first.replace(/^0+/, "") === second.replace(/^0+/, "");
  const exactKeys = new Set(keys);
  return (key, maxDistance = data.maxDistance) => {
    if (exactKeys.has(key)) return key;
    const [image, site, time, x, y] = JSON.parse(key);
    let nearest = key;
    for (const other of positionsByName.get(getFileName([image])) ?? []) {
      if (!isSamePath(image, other[0]) || !isSameIndex(site, other[1]) || !isSameIndex(time, other[2])) continue;
      const distance = Math.hypot(other[3] - x, other[4] - y);
      if (distance < maxDistance) [nearest, maxDistance] = [JSON.stringify(other), distance];
    }
    return nearest;
  };
}
