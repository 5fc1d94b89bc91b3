// Highlights the navigation link of the section in the viewport.
function updateNavigation() {
  const links = [...document.querySelectorAll("nav a")];
  const isReached = (link) => document.querySelector(link.hash).getBoundingClientRect().top < innerHeight / 3;
  const current = links.findLast(isReached) ?? links[0];
  for (const link of links) link.ariaCurrent = link === current ? "location" : null;
  current.parentElement.scrollLeft = current.offsetLeft - 80;
}

addEventListener("scroll", updateNavigation);
updateNavigation();
