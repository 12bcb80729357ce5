const order = new Intl.Collator(undefined, { numeric: true });

for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const text = (row) => row.cells[heading.cellIndex].textContent;
    const value = (row) => parseFloat(text(row).replaceAll(",", ""));
    const compare = heading.classList.contains("n")
      ? (a, b) => value(a) - value(b)
      : (a, b) => order.compare(text(a), text(b));
    // Empty cells go last, either way.
    body.append(...[...body.rows].sort((a, b) => !text(a) - !text(b) || sign * compare(a, b)));
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
  });
}
