// A quick reviewer starts to type a search or a comment while the next code is still on its way. That text belongs
// to the next code, and the focus must stay in the box: anywhere else, its letters would be answers.

let ahead = null;

function write(box, text) {
  box.value = text;
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

document.addEventListener("focusin", ({ target }) => {
  ahead = target.matches("#bench[aria-busy] :is([type=search], textarea)") ? { box: target, had: target.value } : null;
});

/** Call `change`, which puts another code on screen, and hand that code what was typed ahead. */
export function carry(change) {
  if (ahead?.box !== document.activeElement) return change();
  const { box, had } = ahead;
  const typed = box.value.startsWith(had) ? box.value.slice(had.length) : box.value;
  write(box, had);
  change();
  box.focus();
  write(box, box.value + typed);
  ahead = null;
}
