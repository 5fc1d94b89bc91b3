// In a time-lapse, shows the same window in the frames before and after that of the current nucleus.
function drawAdjacentFrames(cell) {
  getElement("adjacent-frames").hidden = !cell.frames.some(Boolean);
  getElement("adjacent-frames").querySelectorAll("canvas").forEach((canvas, index) => {
    const frame = cell.frames[index];
    canvas.parentElement.style.visibility = frame ? "visible" : "hidden";
    if (frame) thumbnails.drawCell(canvas, frame, 1);
  });
}
