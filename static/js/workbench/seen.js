// An answer counts only for something that has been on screen long enough to be seen, and only after a pause
// since the last attempt. So a key that is held, bounces or is hammered answers once.

const GLANCE_MS = 300;
const bench = document.getElementById("bench");
let timer;

export function unseen() {
  clearTimeout(timer);
  delete bench.dataset.ready;
}

export function showing() {
  unseen();
  timer = setTimeout(() => (bench.dataset.ready = ""), GLANCE_MS);
}

/** Whether an answer counts at this moment. Call it for every attempt, since each one starts the pause again. */
export function seen() {
  const ready = "ready" in bench.dataset;
  showing();
  return ready;
}
