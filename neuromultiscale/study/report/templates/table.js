// Sorts and filters the table of regions.
(() => {
  const table = document.getElementById("region-table");
  const body = table.tBodies[0];
  const headings = [...table.tHead.rows[0].cells];
  const names = new Intl.Collator("en", { numeric: true });

  function compare(first, second, direction) {
    if (!("value" in first.dataset)) {
      return direction * names.compare(first.textContent, second.textContent);
    }
    const a = parseFloat(first.dataset.value);
    const b = parseFloat(second.dataset.value);
    if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
    return direction * (a - b);
  }

  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      const rows = [...body.rows];
      body.append(...rows.sort((a, b) => compare(a.cells[column], b.cells[column], direction)));
    });
  });

  document.getElementById("region-filter").addEventListener("input", (event) => {
    const wanted = event.target.value.trim().toLowerCase();
    for (const row of body.rows) {
      const texts = [...row.cells].filter((cell) => !("value" in cell.dataset));
      const name = texts.map((cell) => cell.textContent).join(" ");
      row.hidden = !name.toLowerCase().includes(wanted);
    }
  });
})();
