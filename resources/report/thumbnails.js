// Fills the galleries with thumbnails. A set is the list of images that one thumbnail request received.
const thumbnails = JSON.parse(document.getElementById("thumbnail-data").textContent);

const hasThumbnails = (setIndex) => thumbnails.sets[setIndex]?.length > 0;

function renderThumbnails(setIndex) {
  if (!hasThumbnails(setIndex)) {
    const message = thumbnails.isTruncated ? "No pictures: this file holds a limited number." : "No such nuclei to show.";
    return [createElement("p", { className: "muted" }, message)];
  }
  return thumbnails.sets[setIndex].map((imageIndex) => {
    const [src, caption, color, id] = thumbnails.images[imageIndex];
    const marker = createElement("i", {}, color && "●");
    marker.style.color = color;
    const image = createElement("img", { src, alt: id });
    return createElement("figure", { title: id }, image, createElement("figcaption", {}, marker, caption));
  });
}

for (const row of document.querySelectorAll("[data-set]")) row.append(...renderThumbnails(row.dataset.set));
for (const field of document.querySelectorAll("#card-segmentation .gallery > div")) {
  Object.assign(field, { tabIndex: 0, role: "button" });
  field.onclick = () => field.classList.toggle("zoomed");
  field.onkeydown = (event) => event.key === "Enter" && field.click();
}
