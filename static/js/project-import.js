// A project's Import page and its previews.

const picker = document.getElementById("folder");
if (picker) {
  const { form } = picker;
  const suffixes = form.elements.files.accept.split(",");
  // Only tables and zips leave the computer, and none from a hidden folder such as .git.
  const wanted = ({ name, webkitRelativePath }) =>
    suffixes.some((suffix) => name.toLowerCase().endsWith(suffix)) && !webkitRelativePath.includes("/.");
  const inFolder = () => [...picker.files].filter(wanted);
  const chosen = () => [...form.elements.files.files, ...inFolder()];

  form.elements.files.required = false;
  form.addEventListener("change", () => {
    const most = Number(form.dataset.mostFiles);
    const empty = picker.files.length && !inFolder().length ? "This folder has no tables or zips." : "";
    picker.setCustomValidity(chosen().length > most ? `There are more than ${most} files. Zip them first.` : empty);
  });
  form.addEventListener("formdata", ({ formData }) => {
    if (!inFolder().length) return;
    for (const file of inFolder()) formData.append("files", file);
    formData.set("paths", JSON.stringify(chosen().map((file) => file.webkitRelativePath || file.name)));
  });
}

const preview = document.getElementById("lists-preview");
if (preview) {
  const boxes = [...preview.querySelectorAll("[name=list], [name=field]")];
  const all = document.getElementById("tick-all");

  function update() {
    const ticked = boxes.filter((box) => box.checked).length;
    const button = document.getElementById("import");
    button.textContent = `Import ${ticked} list${ticked === 1 ? "" : "s"}`;
    button.disabled = !ticked;
    if (all) all.checked = ticked === boxes.length;
    // A disabled menu is not sent, which keeps a report of thousands of fields within a request's limits.
    for (const box of boxes) {
      for (const menu of box.closest("tr").querySelectorAll("select")) menu.disabled = !box.checked;
    }
  }

  preview.addEventListener("change", ({ target }) => {
    if (target === all) for (const box of boxes) box.checked = all.checked;
    update();
  });
  addEventListener("pageshow", update);
  update();
}
