// Pictures of what attention.js computes.
"use strict";

const THUMBNAIL = 32; // pixels; a browser that shrank a larger one would drop whole columns
const MOST_LABELLED = 32; // tokens, for which names and lines still fit beside the matrix

const fixed = (number, digits = 3) => number.toFixed(digits).replace("-", "−");
const small = (number) => (number && number < 0.01 ? number.toPrecision(3) : fixed(number, 4));
const percent = (share) => (share < 0.005 ? "<1" : String(Math.round(100 * share)));

// A pixel for each pair of tokens, or for the strongest of several. The root shows small shares.
function paint(canvas, attended, side) {
  const strongest = new Float32Array(side * side);
  const pixel = NAMES.map((_, token) => Math.floor((token * side) / COUNT));
  attended.forEach(({ probabilities }, query) =>
    probabilities.forEach((share, key) => {
      const at = pixel[query] * side + pixel[key];
      if (share > strongest[at]) strongest[at] = share;
    }),
  );
  const colours = Uint32Array.from(strongest, (share) => ((255 * Math.sqrt(share)) << 24) | 0xa84a12);
  canvas.width = canvas.height = side;
  canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(colours.buffer), side), 0, 0);
}

// A line from each query on the left to each key on the right, and the chosen query's on top.
function connect(canvas, attended, chosenQuery) {
  const [width, height] = [canvas.width, canvas.height] = [240, 720];
  const pen = Object.assign(canvas.getContext("2d"), { lineWidth: 3 });
  const draw = (query, colour, weight) =>
    attended[query].probabilities.forEach((share, key) => {
      Object.assign(pen, { strokeStyle: colour, globalAlpha: weight(share) });
      pen.stroke(new Path2D(`M0 ${((query + 0.5) * height) / COUNT} L${width} ${((key + 0.5) * height) / COUNT}`));
    });
  attended.forEach((_, query) => draw(query, "#124aa8", (share) => 0.8 * share));
  draw(chosenQuery, "#f97b24", Math.sqrt);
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
