// Sorts tables, and expands the <details> that a link targets.
const collator = new Intl.Collator("zh", { numeric: true });

function sortByColumn(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const getText = (row) => row.cells[heading.cellIndex].textContent;
  // A cell without a number sorts before all that have one.
  const getNumber = (row) => Number(getText(row).replaceAll(",", "").match(/^[-+]?[\d.]+/)?.[0] ?? -Number.MAX_VALUE);
  const compare = heading.matches(".left") ? (a, b) => collator.compare(getText(a), getText(b)) : (a, b) => getNumber(a) - getNumber(b);
  body.append(...[...body.rows].sort((a, b) => sign * compare(a, b)));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

function expandTarget(hash) {
  const target = document.getElementById(hash.slice(1));
  for (let details = target; details; details = details.parentElement.closest("details")) details.open = true;
  target?.scrollIntoView();
}

addEventListener("click", ({ target }) => {
  if (target.matches("th button")) sortByColumn(target.parentElement);
  if (target.matches("a[href^='#']")) expandTarget(target.hash);
});
expandTarget(location.hash);
