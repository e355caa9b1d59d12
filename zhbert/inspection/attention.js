// The attention formula, on the model's own queries and keys.
"use strict";

const { heads: HEADS, size: SIZE, layers } = JSON.parse(document.getElementById("attention").textContent);
const CARDS = [...document.querySelectorAll("#tokens li")];
const NAMES = CARDS.map((card) => card.querySelector("b").textContent);
const COUNT = NAMES.length;

// One token's query ("q") or key ("k"). A layer's are unpacked on first use.
function vector(kind, layer, head, token) {
  const stored = layers[layer][kind];
  if (!stored.numbers) {
    const bytes = atob(stored.data);
    stored.numbers = new Float32Array(bytes.length / 2);
    for (let i = 0; i < stored.numbers.length; i++) {
      const signed = ((bytes.charCodeAt(2 * i + 1) << 24) >> 16) | bytes.charCodeAt(2 * i);
      stored.numbers[i] = signed * stored.unit;
    }
  }
  const start = (head * COUNT + token) * SIZE;
  return stored.numbers.subarray(start, start + SIZE);
}

function dot(a, b) {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i];
  return sum;
}

// For each query: its scores, their exponentials, the sum of those, and the probabilities.
function attend(layer, head) {
  const keys = NAMES.map((_, token) => vector("k", layer, head, token));
  return NAMES.map((_, token) => {
    const query = vector("q", layer, head, token);
    const scores = keys.map((key) => dot(query, key) / Math.sqrt(SIZE));
    const highest = Math.max(...scores);
    const weights = scores.map((score) => Math.exp(score - highest));
    const total = weights.reduce((a, b) => a + b);
    return { scores, weights, total, probabilities: weights.map((weight) => weight / total) };
  });
}
