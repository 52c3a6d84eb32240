// 1 and 2 select an answer. Nothing starts selected, so a held Enter cannot keep the next code's.

document.addEventListener("keydown", (event) => {
  if (event.target.matches("[type=text]") || event.ctrlKey || event.metaKey || event.altKey) return;
  const side = document.querySelectorAll("[name=side]")[["1", "2"].indexOf(event.key)];
  side?.click();
  side?.focus();
});
