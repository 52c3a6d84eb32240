// The answer being put together for one code: its targets, an equivalence and a comment. The targets are those
// collected in the tray together with the highlighted row, so an approval is always exactly what the screen shows.

import { inBrowser } from "../kept.js";
import * as choices from "./choices.js";

const EVENT = "MAPS_TO";
const [tray, joining, equivalence, comment, label, postComment, template] = ["targets", "joining", "equivalence", "comment", "approve-label", "post-comment", "target-row"].map((id) => document.getElementById(id));

// What was entered for codes that the reviewer left without answering. Only the comments outlast the page.
const drafts = new Map();
let code = null;
let draft = blank();

/** The equivalence and the comment are null until the reviewer changes them from the stored answer's. */
function blank(id) {
  return { targets: [], collecting: false, equivalence: null, comment: inBrowser.get(`comment ${id}`) };
}

export function open(shown) {
  code = shown;
  if (!drafts.has(code?.id)) drafts.set(code?.id, blank(code?.id));
  draft = drafts.get(code?.id);
  if (draft.targets.length) choices.select();
  render();
}

export function forget(id) {
  drafts.delete(id);
  inBrowser.remove(`comment ${id}`);
}

/** Put an answer that was not saved back on screen, with its row highlighted if it has one. */
export async function restore(answer) {
  draft.comment ??= answer.comment;
  if (answer.status !== "approved") return render();
  draft.equivalence = answer.equivalence;
  await offer(answer.targets);
}

/** Make exactly these targets the ones that Enter approves. */
export async function offer(targets) {
  const row = choices.rowOf(targets);
  draft.targets = row || targets.length === 1 ? [] : structuredClone(targets);
  choices.select(row);
  render();
  if (!row && targets.length === 1) await choices.walk(targets[0].key);
}

export function answer(status) {
  if (status === "approved") return { status, targets: approvable(), equivalence: equivalence.value, comment: comment.value };
  if (status === "not_reviewed") return { status, targets: [], equivalence: "", comment: draft.comment ?? "" };
  if (status !== "flagged") return { status, targets: [], equivalence: "", comment: comment.value };
  // A flag keeps the code's own mapping and an earlier flag's reason. It never takes a candidate as its target.
  const targets = draft.targets.length ? structuredClone(draft.targets) : choices.targetsOf(choices.own());
  return { status, targets, equivalence: equivalenceOf(targets), comment: draft.comment ?? code.flagReason ?? comment.value };
}

/** The highlighted row's targets that the tray lacks. A single concept joins in the role of its domain. */
function uncollected() {
  const parts = choices.targetsOf(choices.selection());
  if (parts.length === 1 && choices.selection() !== choices.own()) parts[0].role = parts[0].usualRole;
  return parts.filter((part) => !draft.targets.some((target) => target.key === part.key));
}

const approvable = () => (draft.targets.length ? [...structuredClone(draft.targets), ...uncollected()] : choices.targetsOf(choices.selection()));

/** A stored equivalence stays while one of its events does, whatever is added. The server keeps it by the same rule. */
function equivalenceOf(targets) {
  const events = (parts) => parts.filter((part) => part.role === EVENT).map((part) => part.key);
  const stays = (row) => events(choices.targetsOf(row)).some((key) => events(targets).includes(key));
  return draft.equivalence ?? choices.withEquivalence().find(stays)?.dataset.equivalence ?? "";
}

/** The first target that is added joins the code's own mapping. The reviewer can then remove any of them. */
export function add() {
  if (!draft.collecting && !draft.targets.length) draft.targets = choices.targetsOf(choices.own());
  draft.collecting = true;
  draft.targets.push(...uncollected());
  render();
}

export function remove(index = -1) {
  const [removed] = draft.targets.splice(index, 1);
  // Left highlighted, it would still be approved with the others.
  if (draft.targets.length && uncollected().some((part) => part.key === removed.key)) choices.select();
  render();
}

function cycle(select) {
  if (!select) return;
  select.selectedIndex = (select.selectedIndex + 1) % select.length;
  select.dispatchEvent(new Event("change"));
}

export const nextRole = () => cycle(tray.querySelector("li:last-child select"));
export const nextEquivalence = () => cycle(equivalence);

/** What the reviewer has typed and not sent. */
export const unsentComment = () => (draft.comment?.trim() ? draft.comment : "");

export function clearComment() {
  keepComment(null);
  render();
}

function keepComment(text) {
  draft.comment = text === code.comment ? null : text;
  // After a save, the box still shows the answered code until the next one arrives.
  if (drafts.get(code.id) !== draft) return;
  if (unsentComment()) inBrowser.set(`comment ${code.id}`, text);
  else inBrowser.remove(`comment ${code.id}`);
}

function render() {
  if (!tray) return;
  tray.replaceChildren(
    ...draft.targets.map((target, index) => {
      const row = template.content.cloneNode(true);
      const role = row.querySelector("select");
      role.value = target.role;
      role.onchange = () => ((target.role = role.value), follow());
      row.querySelector("span").textContent = target.name;
      row.querySelector("button").onclick = () => (remove(index), choices.focus());
      return row;
    }),
  );
  comment.value = draft.comment ?? code?.comment ?? "";
  choices.markCollected(draft.targets);
  follow();
}

function follow() {
  const [targets, listed] = [approvable(), draft.targets.length];
  const extra = listed ? targets.slice(listed) : [];
  joining.textContent = extra.length ? `With the highlighted row: ${extra.map((target) => target.name).join(" + ")}` : "";
  label.textContent = targets.length > 1 ? `Approve ${targets.length} targets` : listed ? "Approve 1 target" : "Approve";
  equivalence.value = equivalenceOf(targets);
  postComment.hidden = !unsentComment();
}

if (tray) {
  document.addEventListener("selected", follow);
  equivalence.addEventListener("change", () => (draft.equivalence = equivalence.value));
  comment.addEventListener("input", () => {
    if (code) keepComment(comment.value);
    follow();
  });
}
