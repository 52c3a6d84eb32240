// The keys 1 and 2 select an answer. None starts selected, so holding Enter cannot decide the next code too.

document.addEventListener("keydown", (event) => {
  if (event.target.matches("[type=text]") || event.ctrlKey || event.metaKey || event.altKey) return;
  const side = document.querySelectorAll("[name=side]")[["1", "2"].indexOf(event.key)];
  side?.click();
  side?.focus();
});
