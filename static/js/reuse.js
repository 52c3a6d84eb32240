// The ticks on the preview of another list's decisions. The button always says how many codes it will change.

const form = document.getElementById("reuse");

function count() {
  const ticked = [...form.querySelectorAll("[name=take]:checked")];
  const codes = ticked.reduce((sum, box) => sum + box.value.split(" ").length, 0);
  const button = document.getElementById("apply");
  button.textContent = `Apply to ${codes.toLocaleString("en")} code${codes === 1 ? "" : "s"}`;
  button.disabled = !codes;
}

if (form) {
  form.addEventListener("change", ({ target }) => {
    const section = target.closest("section");
    const [all, boxes] = [section.querySelector("[data-all]"), [...section.querySelectorAll("[name=take]")]];
    if (target === all) for (const box of boxes) box.checked = all.checked;
    else all.checked = boxes.every((box) => box.checked);
    count();
  });
  addEventListener("pageshow", count);
  count();
}
