// Choosing a head and two tokens, and showing what attention.js computes for them.
"use strict";

const byId = (id) => document.getElementById(id);
const chosen = { square: 0, query: Math.min(1, COUNT - 1), key: 0 };
let rows = []; // the chosen head's, from `attend`
let kept = { query: chosen.query }; // Pointing is a preview. After it, this real choice comes back.
let keyIsKept = false; // Until the user chooses one, the key is the query's strongest.

function keep(part) {
  if (part !== "square") keyIsKept = part === "key";
  kept = keyIsKept ? { query: chosen.query, key: chosen.key } : { query: chosen.query };
}

const place = (square) => [Math.floor(square / HEADS), square % HEADS];
const nameOf = (square) => `Layer ${place(square)[0]}, head ${place(square)[1]}`;

// The nearest button above (-1) or below (1), or -1 if there is none.
function inNextRow(buttons, at, direction) {
  const from = buttons[at].getBoundingClientRect();
  const distances = buttons.map((button) => {
    const { top, left } = button.getBoundingClientRect();
    const rise = direction * (top - from.top);
    return rise > from.height / 2 ? 1000 * rise + Math.abs(left - from.left) : NaN;
  });
  return distances.indexOf(Math.min(...distances.filter(Number.isFinite)));
}

// A group is one stop for Tab. Inside it, the arrow keys move the choice.
function choices(id, part, buttons) {
  buttons.forEach((button, index) => {
    const choose = () => index !== chosen[part] && show({ ...(part === "square" && kept), [part]: index });
    if (part === "query") button.addEventListener("pointermove", choose);
    for (const event of ["focus", "click"]) {
      button.addEventListener(event, choose);
      button.addEventListener(event, () => keep(part));
    }
  });
  byId(id).addEventListener("keydown", (event) => {
    const at = buttons.indexOf(event.target);
    const [ArrowLeft, ArrowRight] = [at - 1, at + 1];
    const [ArrowUp, ArrowDown] = [inNextRow(buttons, at, -1), inNextRow(buttons, at, 1)];
    const next = { ArrowLeft, ArrowRight, ArrowUp, ArrowDown, Home: 0, End: buttons.length - 1 }[event.key];
    if (next === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    buttons[next]?.focus();
  });
  return buttons;
}

const tokenButtons = () => NAMES.map((name, token) => element("button", CARDS[token].className, name, element("small", "")));
const squares = Array.from({ length: layers.length * HEADS }, (_, square) =>
  Object.assign(element("button", "", element("canvas", "")), { title: nameOf(square) }),
);
const groups = {
  square: choices("heads", "square", squares),
  query: choices("queries", "query", tokenButtons()),
  key: choices("keys", "key", tokenButtons()),
};

function show(change) {
  Object.assign(chosen, change);
  if ("square" in change) {
    rows = attend(...place(chosen.square));
    paint(document.querySelector("#matrix canvas"), rows, COUNT);
    byId("chosen").textContent = nameOf(chosen.square);
  }
  const row = rows[chosen.query];
  if (!("key" in change)) chosen.key = row.scores.indexOf(Math.max(...row.scores));
  for (const [part, buttons] of Object.entries(groups)) {
    buttons.forEach((button, index) => {
      button.ariaPressed = index === chosen[part];
      button.tabIndex = index === chosen[part] ? 0 : -1;
    });
  }
  groups.key.forEach((button, key) => {
    button.style.setProperty("--share", Math.sqrt(row.probabilities[key]));
    button.lastChild.textContent = percent(row.probabilities[key]);
  });
  byId("picture").style = `--count: ${COUNT}; --query: ${chosen.query}; --key: ${chosen.key}`;
  byId("pointed").textContent = `${NAMES[chosen.query]} → ${NAMES[chosen.key]} ${percent(row.probabilities[chosen.key])}%`;
  if (COUNT <= MOST_LABELLED) connect(byId("lines"), rows, chosen.query);
  showArithmetic(row);
}

function showArithmetic({ scores, weights, total, probabilities }) {
  const { query, key } = chosen;
  const [q, k] = [vector("q", ...place(chosen.square), query), vector("k", ...place(chosen.square), key)];
  byId("pair").textContent = `The arithmetic in ${nameOf(chosen.square).toLowerCase()}: how much ${NAMES[query]} takes from ${NAMES[key]}`;
  byId("vectors").replaceChildren(
    ...bars(`q of ${NAMES[query]}`, q),
    ...bars(`k of ${NAMES[key]}`, k),
    ...bars("products", q.map((number, i) => number * k[i])),
  );
  const terms = Array.from(q.subarray(0, 2), (number, i) => `(${fixed(number)} × ${fixed(k[i])})`);
  byId("dot").textContent = `q·k = ${terms.join(" + ")} + … = ${fixed(dot(q, k))}`;
  byId("scaled").textContent = `score = ${fixed(dot(q, k))} / √${SIZE} = ${fixed(scores[key])}`;

  const ranked = NAMES.map((_, index) => index).sort((a, b) => scores[b] - scores[a]);
  const listed = ranked.filter((index) => index !== key).slice(0, 4).concat(key);
  const rest = (numbers) => numbers.reduce((sum, n, index) => sum + (listed.includes(index) ? 0 : n), 0);
  const line = (mark, ...cells) => element("tr", mark, ...cells.map((cell) => element("td", "", cell)));
  byId("softmax").replaceChildren(
    ...ranked
      .filter((index) => listed.includes(index))
      .map((i) => line(i === key ? "chosen" : "", NAMES[i], i, fixed(scores[i]), small(weights[i]), small(probabilities[i]))),
    line("", `${COUNT - listed.length} others`, "", "", small(rest(weights)), small(rest(probabilities))),
    line("total", "total", "", "", small(total), small(1)),
  );
  byId("share").textContent = `probability = ${small(weights[key])} / ${small(total)} = ${small(probabilities[key])}`;
  byId("mix").textContent = `result for ${NAMES[query]} = ${small(probabilities[key])} × (value of ${NAMES[key]}) + … over all keys`;
}

byId("matrix").addEventListener("pointermove", ({ clientX, clientY }) => {
  const box = byId("matrix").getBoundingClientRect();
  const cell = (offset) => Math.max(0, Math.min(COUNT - 1, Math.floor((COUNT * offset) / box.width)));
  show({ query: cell(clientY - box.top), key: cell(clientX - box.left) });
});

byId("matrix").addEventListener("click", () => keep("key"));
CARDS.forEach((card, token) => card.addEventListener("click", () => groups.query[token].focus()));
for (const id of ["queries", "matrix"]) byId(id).addEventListener("pointerleave", () => show(kept));

byId("queries").append(...groups.query);
byId("keys").append(...groups.key);
byId("heads").append(element("span", "", "head"), ...squares.slice(0, HEADS).map((_, head) => element("span", "", head)));
layers.forEach((_, layer) =>
  byId("heads").append(element("span", "", `layer ${layer}`), ...squares.slice(layer * HEADS, (layer + 1) * HEADS)),
);
if (COUNT <= MOST_LABELLED) {
  byId("picture").className = "labelled";
  for (const axis of document.querySelectorAll(".axis")) axis.append(...NAMES.map((name) => element("span", "", name)));
}
show({ square: 0 });

// The squares fill in a layer at a time, so that the page answers at once.
(async () => {
  for (const [square, button] of squares.entries()) {
    if (square % HEADS === 0) await new Promise((resume) => setTimeout(resume));
    paint(button.firstChild, attend(...place(square)), Math.min(COUNT, THUMBNAIL));
  }
  byId("heads").ariaBusy = false;
})();
