// Behaviour that any page can ask for with a data attribute.

function toggleTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
}

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-theme-toggle]")) toggleTheme();
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(event.target)) menu.open = false;
  }
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("change", (event) => {
  if (event.target.matches("[data-autosubmit]")) event.target.form.requestSubmit();
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const notice = document.getElementById("request-failed");
  notice.hidden = Boolean(detail.successful);
  if (detail.successful) return;
  const { xhr } = detail;
  const reason = xhr.getResponseHeader("Content-Type")?.includes("json") && JSON.parse(xhr.responseText).detail;
  notice.textContent = xhr.status
    ? reason || `The server refused that (error ${xhr.status}). Reload the page and try again.`
    : "The server cannot be reached. This page may be out of date.";
});
