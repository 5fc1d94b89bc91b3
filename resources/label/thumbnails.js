// Draws a nucleus with the display settings. Its JPEG stacks the channels vertically, each scaled to its maximum.
const thumbnails = (() => {
  // The nuclear channel is blue, because gray would saturate every component and hide a nuclear marker.
  const FEW_COLORS = [[0.1, 0.3, 1], [0, 1, 0], [1, 0, 0]];
  const MANY_COLORS = [[0, 0.3, 1], [0, 0.6, 0], [0.7, 0, 0], [0.4, 0, 0.4], [0.35, 0.35, 0], [0, 0.3, 0.3]];
  const CHANNEL_COLORS = data.channels.length <= FEW_COLORS.length ? FEW_COLORS : MANY_COLORS;
  const GRAY = [1, 1, 1];
  const decodeCache = new Map();
  const buffer = createElement("canvas").getContext("2d", { willReadFrequently: true });

  const inputs = [...getElement("display-settings").querySelectorAll("input")];
  const getProperty = (input) => (input.type === "checkbox" ? "checked" : "value");
  const saveSettings = () => writeStorage("display", inputs.map((input) => [input.id, input[getProperty(input)]]));
  const savedSettings = new Map(readStorage("display"));
  for (const input of inputs) if (savedSettings.has(input.id)) input[getProperty(input)] = savedSettings.get(input.id);
  getElement("channels").querySelectorAll("input").forEach((input, channel) => {
    input.style.accentColor = `color(srgb ${CHANNEL_COLORS[channel % CHANNEL_COLORS.length].join(" ")})`;
  });

  function drawPlaceholder(canvas) {
    const context = canvas.getContext("2d");
    context.reset();
    Object.assign(context, { fillStyle: "#c9cfd8", font: `${canvas.width / 8}px system-ui`, textAlign: "center" });
    context.fillText("No picture", canvas.width / 2, canvas.height / 2);
  }

  function decodeJpeg(cell) {
    if (!decodeCache.has(cell)) {
      const image = Object.assign(new Image(), { src: cell.jpeg });
      const readPixels = () => {
        Object.assign(buffer.canvas, { width: image.width, height: image.height });
        buffer.drawImage(image, 0, 0);
        return buffer.getImageData(0, 0, image.width, image.height);
      };
      decodeCache.set(cell, image.decode().then(readPixels));
    }
    return decodeCache.get(cell);
  }

  function blendChannels(cell, source) {
    const composite = new ImageData(source.width, source.width);
    const pixels = composite.data;
    for (let offset = 3; offset < pixels.length; offset += 4) pixels[offset] = 255;
    const checkboxes = [...getElement("channels").querySelectorAll("input")];
    const channels = checkboxes.flatMap((checkbox, channel) => (checkbox.checked ? [channel] : []));
    const gamma = 2 ** getElement("contrast").valueAsNumber;
    for (const channel of channels) {
      // A nucleus that would saturate at the shared white level uses its own.
      const sharedLevel = getElement("normalize").checked ? 0 : data.whiteLevels[channel];
      const whiteLevel = Math.max(cell.whiteLevels[channel], sharedLevel) || 1;
      const gain = (2 ** getElement("brightness").valueAsNumber * cell.maxima[channel]) / whiteLevel / 255;
      const lookupTable = Array.from({ length: 256 }, (_, value) => Math.min(value * gain, 1) ** gamma);
      const color = channels.length === 1 ? GRAY : CHANNEL_COLORS[channel % CHANNEL_COLORS.length];
      for (let offset = 0; offset < pixels.length; offset += 4) {
        const intensity = lookupTable[source.data[channel * pixels.length + offset]];
        for (let component = 0; component < 3; component++) {
          pixels[offset + component] += (255 - pixels[offset + component]) * intensity * color[component];
        }
      }
    }
    return composite;
  }

  // `visibleFraction` is the fraction of the crop's width to display.
  async function drawCell(canvas, cell, visibleFraction = getElement("context").valueAsNumber) {
    canvas.cell = cell;
    if (!cell.jpeg) return drawPlaceholder(canvas);
    const source = await decodeJpeg(cell);
    if (canvas.cell !== cell) return;
    const size = source.width;
    Object.assign(buffer.canvas, { width: size, height: size });
    buffer.putImageData(blendChannels(cell, source), 0, 0);

    const context = canvas.getContext("2d");
    const scale = canvas.width / (size * visibleFraction);
    const offset = (canvas.width - size * scale) / 2;
    context.setTransform(scale, 0, 0, scale, offset, offset);
    context.imageSmoothingQuality = "high";
    context.drawImage(buffer.canvas, 0, 0);
    if (!getElement("boundary").checked) return;
    Object.assign(context, { strokeStyle: "#f0e442b0", lineWidth: 2 / scale, lineJoin: "round" });
    context.stroke(new Path2D(cell.boundary));
  }

  return { drawCell, saveSettings };
})();
