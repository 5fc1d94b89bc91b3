// The search inputs. Each searchable card has one, and the input in the summary fills them all.
const cardSearches = new Map();

// A query matches displayed numbers with a hyphen for the minus sign, and without thousands separators.
const normalizeText = (text) => text.toLowerCase().replaceAll("−", "-").replace(/(\d),(?=\d{3})/g, "$1");

// Returns a function from a query to the indices of the `texts` that contain all its terms. A text has tab-separated
// fields, and those with a field or a word equal to the query come first.
function createMatcher(texts) {
  const normalized = texts.map((text) => normalizeText(`\t${text}\t`));
  return (query, order = normalized.keys()) => {
    const phrase = normalizeText(query).trim();
    const terms = phrase.split(/\s+/);
    const exactForms = phrase ? [`\t${phrase}\t`, `\t${phrase} `, `(${phrase})`] : [];
    const [exact, partial] = [[], []];
    for (const index of order) {
      const text = normalized[index];
      if (!terms.every((term) => text.includes(term))) continue;
      (exactForms.some((form) => text.includes(form)) ? exact : partial).push(index);
    }
    return Object.assign(exact.concat(partial), { exactCount: exact.length });
  };
}

// Returns a function that calls `load` once, and returns its result on every call.
function memoize(load) {
  let result;
  return () => (result ??= load());
}

// `search` updates the card for the current value of its input, and resolves to the number of matches.
function registerSearch(card, search, preload) {
  const input = card.querySelector("input[type=search]");
  if (!input) return;
  const update = async () => {
    const count = await search(input);
    card.querySelector(".search output").value = input.value.trim() && `${count.toLocaleString("en")} found`;
    return count;
  };
  input.oninput = update;
  input.onfocus = preload;
  cardSearches.set(card, { input, update, preload });
}

const pageSearch = document.querySelector("#page-search input");
pageSearch.onfocus = () => cardSearches.forEach(({ preload }) => preload());
pageSearch.oninput = async () => {
  const query = pageSearch.value;
  const links = await Promise.all([...cardSearches].map(async ([card, { input, update }]) => {
    input.value = query;
    const count = await update();
    const title = `${card.querySelector("h3").textContent} (${count.toLocaleString("en")})`;
    return count && card.checkVisibility() ? [createElement("a", { href: `#${card.id}` }, title)] : [];
  }));
  if (query !== pageSearch.value) return;
  const results = links.flat().length ? links.flat() : ["Not in this report."];
  document.querySelector("#page-search output").replaceChildren(...(query.trim() ? results : []));
};
