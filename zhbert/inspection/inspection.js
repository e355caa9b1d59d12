// Choosing a head and two tokens, and showing what attention.js computes for them.
"use strict";

const byId = (id) => document.getElementById(id);
const fixed = (number, digits = 3) => number.toFixed(digits).replace("-", "−");
const chosen = { square: 0, query: Math.min(1, COUNT - 1), key: 0 };
let rows = []; // the chosen head's, from `attend`
let kept; // Pointing is a preview. When the pointer leaves, the last real choice comes back.
const keep = () => (kept = { query: chosen.query, key: chosen.key });

const place = (square) => [Math.floor(square / HEADS), square % HEADS];
const nameOf = (square) => `Layer ${place(square)[0]}, head ${place(square)[1]}`;

// A pixel for each pair of tokens. The root makes small shares visible.
function paint(canvas, attended) {
  canvas.width = canvas.height = COUNT;
  const image = new ImageData(COUNT, COUNT);
  const pixels = new Uint32Array(image.data.buffer);
  attended.forEach(({ probabilities }, query) =>
    probabilities.forEach((share, key) => {
      pixels[query * COUNT + key] = ((255 * Math.sqrt(share)) << 24) | 0xa84a12;
    }),
  );
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// A group is one stop for Tab. Inside it, the arrow keys move the choice.
function choices(id, part, buttons, rowLength) {
  buttons.forEach((button, index) => {
    const choose = () => index !== chosen[part] && show({ [part]: index });
    if (part === "query") button.addEventListener("pointermove", choose);
    for (const event of ["focus", "click"]) {
      button.addEventListener(event, choose);
      button.addEventListener(event, keep);
    }
  });
  byId(id).addEventListener("keydown", (event) => {
    const at = buttons.indexOf(event.target);
    const [ArrowLeft, ArrowRight, ArrowUp, ArrowDown] = [at - 1, at + 1, at - rowLength, at + rowLength];
    const next = { ArrowLeft, ArrowRight, ArrowUp, ArrowDown, Home: 0, End: buttons.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    buttons[next]?.focus();
  });
  return buttons;
}

const tokenButtons = () => NAMES.map((name) => element("button", "", name, element("small", "")));
const squares = Array.from({ length: layers.length * HEADS }, (_, square) =>
  Object.assign(element("button", "", element("canvas", "")), { title: nameOf(square) }),
);
const groups = {
  square: choices("heads", "square", squares, HEADS),
  query: choices("queries", "query", tokenButtons(), 1),
  key: choices("keys", "key", tokenButtons(), 1),
};

function show(change) {
  Object.assign(chosen, change);
  if ("square" in change) {
    rows = attend(...place(chosen.square));
    paint(document.querySelector("#matrix canvas"), rows);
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
    button.lastChild.textContent = Math.round(100 * row.probabilities[key]);
  });
  byId("matrix").style = `--count: ${COUNT}; --query: ${chosen.query}; --key: ${chosen.key}`;
  showArithmetic(row);
}

function bars(title, numbers) {
  const largest = Math.max(...numbers.map(Math.abs), 1e-9);
  const drawn = Array.from(numbers, (number) => {
    const bar = Object.assign(element("i", number > 0 ? "for" : ""), { title: fixed(number) });
    bar.style.setProperty("--share", number / largest);
    return bar;
  });
  return [element("span", "", title), element("div", "", ...drawn)];
}

function showArithmetic({ scores, weights, total, probabilities }) {
  const { query, key } = chosen;
  const [q, k] = [vector("q", ...place(chosen.square), query), vector("k", ...place(chosen.square), key)];
  byId("pair").textContent = `The arithmetic: how much ${NAMES[query]} takes from ${NAMES[key]}`;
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
      .map((i) => line(i === key ? "chosen" : "", NAMES[i], fixed(scores[i]), fixed(weights[i], 4), fixed(probabilities[i], 4))),
    line("", `${COUNT - listed.length} others`, "", fixed(rest(weights), 4), fixed(rest(probabilities), 4)),
  );
  byId("share").textContent = `probability = ${fixed(weights[key], 4)} / ${fixed(total, 4)} = ${fixed(probabilities[key], 4)}`;
}

byId("matrix").addEventListener("pointermove", ({ clientX, clientY }) => {
  const box = byId("matrix").getBoundingClientRect();
  const cell = (offset) => Math.max(0, Math.min(COUNT - 1, Math.floor((COUNT * offset) / box.width)));
  show({ query: cell(clientY - box.top), key: cell(clientX - box.left) });
});

byId("matrix").addEventListener("click", keep);
for (const id of ["queries", "matrix"]) byId(id).addEventListener("pointerleave", () => kept && show(kept));

byId("queries").append(...groups.query);
byId("keys").append(...groups.key);
byId("heads").append(element("span", "", "head"), ...squares.slice(0, HEADS).map((_, head) => element("span", "", head)));
layers.forEach((_, layer) =>
  byId("heads").append(element("span", "", `layer ${layer}`), ...squares.slice(layer * HEADS, (layer + 1) * HEADS)),
);
show({ square: 0 });

// The squares fill in a layer at a time, so that the page answers at once.
(async () => {
  for (const [square, button] of squares.entries()) {
    if (square % HEADS === 0) await new Promise((resume) => setTimeout(resume));
    paint(button.firstChild, attend(...place(square)));
  }
  byId("heads").ariaBusy = false;
})();
