// The code table: hiding columns, and short URLs.

import { tickRows } from "./ticks.js";

const table = document.getElementById("codes");
const menu = document.getElementById("column-menu");

document.getElementById("filters").addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

function chooseColumns() {
  const key = `hidden columns ${menu.dataset.list}`;
  const hidden = new Set(JSON.parse(localStorage.getItem(key)));
  for (const heading of table.querySelectorAll("thead th:not(.tick)")) {
    const name = heading.textContent;
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: !hidden.has(name) });
    const apply = () => [...table.rows].forEach((row) => (row.cells[heading.cellIndex].hidden = !box.checked));
    box.addEventListener("change", () => {
      if (box.checked) hidden.delete(name);
      else hidden.add(name);
      localStorage.setItem(key, JSON.stringify([...hidden]));
      apply();
    });
    const label = document.createElement("label");
    label.append(box, " ", name);
    menu.lastElementChild.append(label);
    apply();
  }
}

menu.hidden = !table;
if (table) chooseColumns();
if (table) tickRows(table);
