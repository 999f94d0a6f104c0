// Keeps a current step, and hands the keys m, c, d, u, t and f to that step's own controls.
// site.js presses whichever control holds a key, so the keyboard does nothing that a mouse cannot.

const turns = [...document.querySelectorAll(".turn")];
const stops = [...document.querySelectorAll(".turn, .finding")];
let current = null;

function choose(stop) {
  current?.classList.remove("current");
  current = stop;
  stop.classList.add("current");
  const turn = stop.closest(".turn");
  const card = stop === turn ? (turn.querySelector(".finding:not(.dismissed)") ?? turn.querySelector(".finding")) : stop;
  for (const control of document.querySelectorAll("[data-step-key]")) {
    const home = control.closest(".finding, .turn");
    if (home === turn || home === card) control.dataset.key = control.dataset.stepKey;
    else delete control.dataset.key;
  }
  const wholeTask = document.querySelector("#new-task");
  if (turn.querySelector("[data-key=t]")) delete wholeTask.dataset.key;
  else wholeTask.dataset.key = "t";
}

function visit(stop) {
  choose(stop);
  stop.focus({ preventScroll: true });
  stop.scrollIntoView({ block: stop.offsetHeight > innerHeight / 2 ? "start" : "center" });
}

function move(by) {
  const at = turns.indexOf(current?.closest(".turn"));
  const turn = turns[at < 0 ? 0 : at + by];
  if (turn) visit(turn);
}

function nextFinding() {
  const later = stops.slice(stops.indexOf(current) + 1);
  const card = later.find((stop) => stop.matches(".finding:not(.dismissed)"));
  if (card) visit(card);
  else document.querySelector("#next-marked")?.click();
}

function fold() {
  const call = current?.closest(".turn").querySelector("details");
  if (call) call.open = !call.open;
}

function followAddress() {
  const target = document.getElementById(location.hash.slice(1));
  const stop = target?.closest(".finding, .turn");
  if (stop) visit(stop);
  if (target?.matches(".marking")) target.querySelector("[autofocus]").focus();
}

const actions = { down: () => move(1), up: () => move(-1), finding: nextFinding, fold };
for (const button of document.querySelectorAll("[data-act]")) {
  button.addEventListener("click", actions[button.dataset.act]);
}
document.querySelector(".stepper")?.removeAttribute("hidden");

for (const type of ["focusin", "click"]) {
  document.addEventListener(type, (event) => {
    const stop = event.target.closest(".finding, .turn");
    if (stop) choose(stop);
  });
}
document.querySelector(".marking")?.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.querySelector("#cancel-marking").click();
});
addEventListener("hashchange", followAddress);
// Once loaded, since the browser moves the focus when it scrolls to the anchor.
addEventListener("load", followAddress);
