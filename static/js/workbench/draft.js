// The answer being put together: several targets, an equivalence and a comment. It belongs to one code.

import { own, selection, targetsOf } from "./choices.js";

const [tray, equivalence, comment, label, postComment, template] = ["targets", "equivalence", "comment", "approve-label", "post-comment", "target-row"].map((id) => document.getElementById(id));

// What was typed for codes that the reviewer left without answering.
const drafts = new Map();
let draft = blank();

function blank() {
  // Until the reviewer states an equivalence, only the code's own stored mapping has one.
  return { targets: [], equivalence: null, comment: "" };
}

export function open(id) {
  if (!drafts.has(id)) drafts.set(id, blank());
  draft = drafts.get(id);
  render();
}

export const forget = (id) => drafts.delete(id);

/** Bring back an answer that was not saved. */
export function restore(id, answer) {
  drafts.set(id, { targets: answer.targets, equivalence: answer.equivalence || null, comment: answer.comment });
}

export function answer(status) {
  // A flag keeps the code's own mapping, and never claims a candidate.
  const row = status === "approved" ? selection() : own();
  const targets = !["approved", "flagged"].includes(status) ? [] : draft.targets.length ? draft.targets : targetsOf(row);
  return { status, targets, equivalence: status === "approved" ? equivalence.value : "", comment: draft.comment };
}

export function add() {
  const parts = targetsOf(selection());
  if (parts.length === 1) parts[0].role = parts[0].usualRole;
  draft.targets.push(...parts.filter((part) => !draft.targets.some((t) => t.key === part.key && t.role === part.role)));
  render();
}

export function replaceTargets(targets) {
  draft.targets = structuredClone(targets);
  render();
}

export function remove(index = -1) {
  draft.targets.splice(index, 1);
  render();
}

function cycle(select) {
  if (!select) return;
  select.selectedIndex = (select.selectedIndex + 1) % select.length;
  select.dispatchEvent(new Event("change"));
}

export const nextRole = () => cycle(tray.querySelector("li:last-child select"));
export const nextEquivalence = () => cycle(equivalence);

export function clearComment() {
  draft.comment = "";
  render();
}

function render() {
  if (!tray) return;
  tray.replaceChildren(
    ...draft.targets.map((target, index) => {
      const row = template.content.cloneNode(true);
      const role = row.querySelector("select");
      role.value = target.role;
      role.onchange = () => (target.role = role.value);
      row.querySelector("span").textContent = target.name;
      row.querySelector("button").onclick = () => remove(index);
      return row;
    }),
  );
  comment.value = draft.comment;
  follow();
}

function follow() {
  const listed = draft.targets.length;
  const count = listed || targetsOf(selection()).length;
  label.textContent = count > 1 ? `Approve ${count} targets` : listed ? "Approve 1 target" : "Approve";
  equivalence.value = draft.equivalence ?? (listed ? "" : (selection()?.dataset.equivalence ?? ""));
  postComment.hidden = !draft.comment.trim();
}

if (tray) {
  document.addEventListener("selected", follow);
  equivalence.addEventListener("change", () => (draft.equivalence = equivalence.value));
  comment.addEventListener("input", () => {
    draft.comment = comment.value;
    follow();
  });
}
