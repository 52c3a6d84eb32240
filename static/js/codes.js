// The code table: ticking rows, hiding columns, and short URLs.

const table = document.getElementById("codes");
const menu = document.getElementById("column-menu");

document.getElementById("filters").addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

function showSelection(ticked) {
  const line = document.getElementById("ticked-records");
  const [records, whole] = [ticked.reduce((sum, box) => sum + Number(box.dataset.records), 0), Number(line.dataset.whole)];
  const share = (records / whole).toLocaleString("en", { style: "percent", minimumFractionDigits: 1 });
  document.getElementById("ticked").textContent = ticked.length;
  line.textContent = ticked.length && whole ? `Ticked: ${records.toLocaleString("en")} records, ${share} of the list's` : "";
}

function tickRows(tickAll) {
  const boxes = [...table.querySelectorAll("[name=code]")];
  let last = null;
  const count = () => showSelection(boxes.filter((box) => box.checked));
  table.addEventListener("click", ({ target, shiftKey }) => {
    let range = target === tickAll ? boxes : [];
    if (boxes.includes(target)) {
      const ends = [boxes.indexOf(target), boxes.indexOf(shiftKey && last ? last : target)];
      range = boxes.slice(Math.min(...ends), Math.max(...ends) + 1);
      last = target;
    }
    for (const box of range) box.checked = target.checked;
    count();
  });
  addEventListener("pageshow", count);
}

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
if (table) tickRows(document.getElementById("tick-all"));
