// The run's data, and small pieces of page. Text only ever enters the page as text nodes.

const run = JSON.parse(document.getElementById("data").textContent);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return typeof value === "string" ? value : JSON.stringify(value);
  if (value !== 0 && Math.abs(value) < 1e-3) return value.toExponential(1);
  const digits = Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return value.toLocaleString("en-US", digits);
}

const brief = (value) => (Math.abs(value) < 1000 ? show(value) : value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 4 }));
const percent = (share) => `${show(Math.round(share * 1000) / 10)}%`;
const count = (number, noun) => `${show(number)} ${noun}${number === 1 ? "" : "s"}`;
const duration = (seconds) =>
  seconds < 120 ? `${seconds.toFixed(seconds < 10 ? 1 : 0)} s` : seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
const range = (values) => values.reduce(([low, high], x) => [Math.min(low, x), Math.max(high, x)], [Infinity, -Infinity]);

const swatch = (colour) => h("i", { class: "swatch", style: `background: var(--${colour})` });
const card = (id, title, controls, ...content) =>
  h("section", { class: "card", id }, h("div", { class: "row" }, h("h2", { class: "grow" }, title), controls), content);
const table = (rows) => h("table", {}, rows.map(([name, ...cells]) => h("tr", {}, h("th", {}, name), cells.map((cell) => h("td", {}, cell)))));
const picture = (file, title, note) =>
  run.pictures[file] && h("figure", {}, h("img", { src: run.pictures[file], alt: title }), h("figcaption", {}, title, " ", h("span", {}, note)));
const choice = (label, options, onChange) =>
  h("select", { "aria-label": label, onchange: (event) => onChange(event.target.selectedIndex) }, options.map((text) => h("option", {}, text)));

function toggle(label, pressed, onChange) {
  const button = h("button", { "aria-pressed": pressed }, label);
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", (pressed = !pressed));
    onChange(pressed);
  });
  return button;
}

// A bar split in proportion, with its legend. Each part is [name, amount, colour].
function shares(parts) {
  parts = parts.filter(([, amount]) => amount > 0);
  const total = parts.reduce((sum, [, amount]) => sum + amount, 0);
  return [
    h("div", { class: "bar" }, parts.map(([, amount, colour]) => h("i", { style: `flex: ${amount / total}; background: var(--${colour})` }))),
    h("div", { class: "row legend" }, parts.map(([name, amount, colour]) =>
      h("span", {}, swatch(colour), `${name} `, h("span", { class: "soft" }, `${show(amount)} · ${percent(amount / total)}`)))),
  ];
}
