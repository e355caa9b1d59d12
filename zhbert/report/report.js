// The list of texts. Only a page of them is in the document at a time, and always as text nodes.
"use strict";

const PAGE = 50;

// Entities that nest share a line. One that crosses another goes on the next.
function highlight(characters, entities) {
  const line = element("p", "text");
  const open = [{ node: line, end: characters.length }];
  const crossing = [];
  let at = 0;
  function advance(to) {
    while (open.length > 1 && open.at(-1).end <= to) {
      const { node, end, caption } = open.pop();
      node.append(characters.slice(at, end).join(""), element("small", "", caption));
      at = end;
    }
    open.at(-1).node.append(characters.slice(at, to).join(""));
    at = to;
  }
  for (const entity of entities.sort((a, b) => a.start - b.start || b.end - a.end)) {
    advance(entity.start);
    if (entity.end > open.at(-1).end) {
      crossing.push(entity);
      continue;
    }
    const node = Object.assign(element("mark", entity.kind.replace(" ", "-")), { title: entity.kind });
    open.at(-1).node.append(node);
    open.push({ ...entity, node });
  }
  advance(characters.length);
  return crossing.length ? [line, ...highlight(characters, crossing)] : [line];
}

function listItem([line, offset, text, verdicts], { labels, kinds, file }) {
  const characters = Array.from(text); // Offsets count code points, as Python does.
  const isWhole = verdicts.some(([, gold, predicted]) => (gold ?? predicted).length === 1);
  const sides = ["gold", "predicted"].map((side, index) => {
    const answers = verdicts
      .filter((verdict) => verdict[1 + index])
      .map((verdict) => {
        const [label, start, end] = verdict[1 + index];
        const caption = labels[label] + (index ? " " + verdict[3].toFixed(2) : "");
        return { kind: kinds[verdict[0]], start, end, caption };
      });
    const shown = isWhole
      ? answers.map(({ kind, caption }) => element("mark", kind.replace(" ", "-"), caption))
      : highlight(characters, answers);
    return element("div", side, element("span", "side", side), element("div", "", ...shown));
  });
  const place = file + line + (offset ? `, from character ${offset}` : "");
  const plain = isWhole ? [element("p", "text", text)] : [];
  return element("li", "", element("span", "place", place), ...plain, ...sides);
}

function activate(main) {
  const data = JSON.parse(main.querySelector("script").textContent);
  const [form, list, more] = ["form", "ol", ".more"].map((part) => main.querySelector(part));
  const fields = form.elements;
  let matching = [];

  function showMore() {
    const next = matching.slice(list.children.length, list.children.length + PAGE);
    list.append(...next.map((row) => listItem(row, data)));
    more.hidden = list.children.length === matching.length;
  }

  function filter() {
    const [kind, gold, predicted] = [fields.kind.value, fields.gold.value, fields.predicted.value];
    const search = fields.search.value.toLowerCase();
    const kindFits = (name) => kind === "all" || (kind === "errors" ? name !== "right" : name === kind);
    const labelFits = (wanted, answer) => wanted === "" || answer?.[0] === Number(wanted);
    const fits = (v) => kindFits(data.kinds[v[0]]) && labelFits(gold, v[1]) && labelFits(predicted, v[2]);
    const everything = kind === "all" && gold + predicted === "";
    matching = data.rows.filter(
      ([, , text, verdicts]) =>
        (everything || verdicts.some(fits)) && (!search || text.toLowerCase().includes(search)),
    );
    const [found, listed, leftOut] = [matching.length, data.rows.length, data.leftOut].map((n) =>
      n.toLocaleString("en"),
    );
    form.querySelector("output").value =
      `${found} of ${listed}` + (data.leftOut ? `; the last ${leftOut} are not in this page` : "");
    list.replaceChildren();
    showMore();
  }

  main.addEventListener("click", (event) => {
    const choice = event.target.closest("[data-kind]")?.dataset;
    if (!choice) return;
    for (const name of ["kind", "gold", "predicted", "search"]) fields[name].value = choice[name] ?? "";
    filter();
    form.scrollIntoView();
  });
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", showMore);
  filter();
}

const splits = document.querySelectorAll("main");
const tabs = document.querySelectorAll("nav button");
splits.forEach(activate);
tabs.forEach((tab, chosen) =>
  tab.addEventListener("click", () => {
    splits.forEach((split, index) => (split.hidden = index !== chosen));
    tabs.forEach((other, index) => other.setAttribute("aria-pressed", index === chosen));
  }),
);
