// The panel on the chosen node. Text only ever enters the page as text nodes.
function element(name, className, ...children) {
  const made = Object.assign(document.createElement(name), { className });
  made.append(...children);
  return made;
}

function inspect(node) {
  const trail = [];
  for (let above = node.parent; above; above = above.parent) trail.unshift(above.condition);
  byId("trail").replaceChildren(...trail.map((text) => element("li", "", text)));
  byId("condition").textContent = node.condition;
  byId("facts").replaceChildren(...node.facts.map((text) => element("p", "", text)));
  byId("contest").hidden = !node.rivals.length;
  byId("contest-heading").textContent = words[`rivals_by_${node.heading}`] ?? "";
  byId("why").replaceChildren(...(node.why ?? []).map((text) => element("p", "", text)));
  byId("inspector").scrollTo(0, 0);
  const buttons = node.rivals.map(rivalButton);
  const show = (index) => {
    buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === index));
    const rival = node.rivals[index];
    byId("gains").replaceChildren(...(rival?.curve ? gainChart(rival) : []));
  };
  buttons.forEach((button, index) => button.addEventListener("click", () => {
    show(index);
    byId("gains").scrollIntoView({ block: "nearest" });
  }));
  byId("rivals").replaceChildren(...buttons);
  const used = node.rivals.findIndex((rival) => rival.used && rival.curve);
  show(used >= 0 ? used : node.rivals.findIndex((rival) => rival.curve));
}

function rivalButton(rival) {
  const rule = element("span", "", rival.rule), bar = element("span", "bar");
  if (rival.used) rule.append(element("span", "badge", words.used));
  bar.style.width = `${100 * rival.share}%`;
  const score = element("span", "", element("span", "muted", rival.named ? `${rival.named} ` : ""), rival.score);
  const button = element("button", "rival", rule, score, bar);
  button.classList.toggle("used", rival.used);
  button.classList.toggle("out", rival.out);
  if (rival.note) button.append(element("span", "note", rival.note));
  return button;
}

// A curve's points run from 0 to 200 each way, and its top is this column's own best.
function gainChart({ curve, used }) {
  const x = (step) => 34 + step * 1.24, y = (step) => 128 - step / 2;
  const text = (left, top, anchor, content, more) =>
    svgElement("text", { x: left, y: top, "text-anchor": anchor, ...more }, content);
  const line = (d, stroke, more) => svgElement("path", { d, stroke, fill: "none", ...more });
  const points = curve.x.map((step, index) => `${x(step)} ${y(curve.y[index])}`).join("L");
  const name = curve.column.length > 22 ? `${curve.column.slice(0, 21)}…` : curve.column;
  const chart = svgElement(
    "svg",
    { viewBox: "0 0 288 168", role: "img", "aria-label": `${words.curve}: ${curve.column}` },
    line(`M34 ${y(200)}H282`, "#dde2e9"),
    svgElement("path", { d: `M${x(curve.x[0])} 128L${points}V128Z`, fill: "#e9edf2" }),
    line("M34 28V128H282", "#aab3c0"),
    line(`M${points}`, "#5b6f8c", { "stroke-width": 2, "stroke-linejoin": "round", class: "gain" }),
    ...curve.marks.map((step) => line(`M${x(step)} 28V132`, "#1c2430", { "stroke-dasharray": "4 3" })),
    text(34, 20, "start", `${words.best} ${curve.top}`, { class: "peak" }),
    text(29, 131, "end", "0"),
    text(-78, 18, "middle", curve.axis, { transform: "rotate(-90)", class: "axis" }),
    text(34, 145, "start", curve.ends[0]),
    text(282, 145, "end", curve.ends[1]),
    text(150, 163, "middle", name, { class: "axis" }),
  );
  const note = curve.at.map((at) => element("p", "note", `${used ? words.mark_used : words.mark_best} ${at}`));
  return [element("h4", "", words.curve), chart, ...note];
}
