// The status line for what went well, and the banner for what did not.

const $ = (id) => document.getElementById(id);

export function say(text, tone = "") {
  Object.assign($("said"), { textContent: text, title: text, className: tone });
}

export function clearProblem() {
  $("problem").hidden = true;
}

/** Show a problem. `retry` and `discard` each add their button. */
export function complain(text, { status, retry, discard } = {}) {
  const signIn = $("sign-in-again");
  $("problem").hidden = false;
  $("problem").querySelector("p").textContent = text;
  Object.assign($("retry"), { hidden: !retry, onclick: retry });
  Object.assign($("discard"), { hidden: !discard, onclick: discard });
  signIn.hidden = status !== 401;
  signIn.search = new URLSearchParams({ next: location.pathname + location.search });
  if (retry) (signIn.hidden ? $("retry") : signIn).focus();
}

/** A failure to fetch something to read. It neither takes the focus nor hides a problem that needs an action. */
export function report(failure) {
  if ($("problem").hidden || $("retry").hidden) complain(failure.message, { status: failure.status });
}
