// On the form of a local concept, a search hit's button makes that concept the parent.

document.getElementById("found-parents").addEventListener("click", ({ target }) => {
  if (!target.dataset.parent) return;
  const field = document.getElementById("id_parents");
  field.value = target.dataset.parent;
  field.focus();
});
