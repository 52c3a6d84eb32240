// The code table's ticks and its bulk form. They last through paging, sorting and a refused or cancelled action,
// until the filters change or a bulk action has used them.

import { inTab } from "./kept.js";

const $ = (id) => document.getElementById(id);
const CHOICES = ["action", "concept", "role", "scope"];

/** What the ticks belong to. */
function occasion(form) {
  const filters = new URLSearchParams(location.search);
  for (const name of ["cursor", "sort", "code"]) filters.delete(name);
  filters.sort();
  return `${form.dataset.ownBatch} ${filters}`;
}

function describe(ticks, boxes) {
  const line = $("ticked-records");
  const [records, whole] = [[...ticks.values()].reduce((sum, count) => sum + count, 0), Number(line.dataset.whole)];
  const share = (records / whole).toLocaleString("en", { style: "percent", minimumFractionDigits: 1 });
  const elsewhere = ticks.size - boxes.filter((box) => box.checked).length;
  $("ticked").textContent = ticks.size;
  $("untick").hidden = !ticks.size;
  line.textContent = [
    ticks.size && whole && `Ticked: ${records.toLocaleString("en")} records, ${share} of the list's`,
    elsewhere && `${elsewhere} not on this page`,
  ].filter(Boolean).join(" · ");
}

export function tickRows(table) {
  const form = $("bulk");
  const name = `ticks ${form.dataset.list}`;
  const boxes = [...table.querySelectorAll("[name=code]")];
  const fields = CHOICES.filter((field) => form.elements[field]);
  // The number of records of each ticked code, by its id.
  let ticks = new Map();
  let last = null;

  function update() {
    for (const box of boxes) box.checked = ticks.has(box.value);
    $("tick-all").checked = boxes.every((box) => box.checked);
    describe(ticks, boxes);
    const chosen = fields.map((field) => [field, form.elements[field].value]);
    inTab.set(name, { occasion: occasion(form), ticks: [...ticks], chosen });
  }

  function restore() {
    const kept = inTab.get(name);
    const current = kept?.occasion === occasion(form);
    ticks = new Map(current ? kept.ticks : []);
    for (const [field, value] of current ? kept.chosen : []) if (fields.includes(field)) form.elements[field].value = value;
    update();
  }

  table.addEventListener("click", ({ target, shiftKey }) => {
    let range = target === $("tick-all") ? boxes : [];
    if (boxes.includes(target)) {
      const ends = [boxes.indexOf(target), boxes.indexOf(shiftKey && last ? last : target)];
      range = boxes.slice(Math.min(...ends), Math.max(...ends) + 1);
      last = target;
    }
    for (const box of range) {
      if (target.checked) ticks.set(box.value, Number(box.dataset.records));
      else ticks.delete(box.value);
    }
    if (range.length) update();
  });
  $("untick").addEventListener("click", () => (ticks.clear(), update()));
  form.addEventListener("input", update);
  form.addEventListener("formdata", ({ formData }) => formData.set("code", [...ticks.keys()].join(",")));
  // Going back can bring the page from the browser's cache, with the ticks that it had then.
  addEventListener("pageshow", restore);
  restore();
}
