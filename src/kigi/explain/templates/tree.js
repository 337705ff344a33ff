// Folding, zooming and choosing a node. `placeSubtrees` and `ribbon` repeat those of layout.py.
const byId = (id) => document.getElementById(id);
const { nodes, sideways, gap, words } = JSON.parse(byId("tree-data").textContent);
const drawing = byId("drawing"), viewport = byId("viewport"), root = nodes[0];
const MARGIN = 24, SMALLEST_READABLE = 0.92, LARGEST = 3;
let zoom = 1, size, chosen = root;

function svgElement(name, attributes, ...children) {
  const element = document.createElementNS(drawing.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

const turned = (across, along) => (sideways ? [along, across] : [across, along]);
const lengthOf = (node) => node.box[sideways ? 0 : 1];
const isListed = () => byId("explorer").classList.contains("listed");
const shownAs = (node) => (isListed() ? node.row : node.element);
const visibleNodes = () => nodes.filter((node) => node.visible);

function prepare() {
  const elements = drawing.querySelectorAll(".node"), edges = drawing.querySelectorAll(".edge");
  nodes.forEach((node, index) => {
    const parent = nodes[node.parent], element = elements[index];
    Object.assign(node, { parent, element, edge: edges[index - 1], children: [], open: true });
    node.level = (parent?.level ?? 0) + 1;
    parent?.children.push(node);
    element.setAttribute("role", "treeitem");
    element.setAttribute("aria-level", node.level);
    element.addEventListener("click", () => pick(node));
    element.addEventListener("keydown", (event) => onKey(event, node));
  });
  for (const node of nodes) if (node.children.length) addToggle(node);
}

function addToggle(node) {
  const toggle = svgElement(
    "g",
    { class: "toggle", transform: `translate(${turned(0, lengthOf(node) + 4)})` },
    svgElement("circle", { class: "target", r: 17 }),
    svgElement("circle", { r: 8.5 }),
    svgElement("path", { d: "M-4 0h8" }),
    svgElement("path", { class: "upright", d: "M0-4v8" }),
  );
  toggle.addEventListener("click", (event) => onToggle(event, node));
  node.element.append(toggle);
}

function placeSubtrees(visible) {
  for (const node of [...visible].reverse()) {
    const children = node.open ? node.children : [], outline = [];
    for (const child of children) {
      const shared = child.outline.slice(0, outline.length);
      const clear = shared.map(([low], depth) => outline[depth][1] - low + gap);
      child.shift = clear.length ? Math.max(...clear) : 0;
      child.outline.forEach(([low, high], depth) => {
        outline[depth] = [outline[depth]?.[0] ?? low + child.shift, high + child.shift];
      });
    }
    const middle = (children.at(-1)?.shift ?? 0) / 2;
    for (const child of children) child.shift -= middle;
    const below = outline.map(([low, high]) => [low - middle, high - middle]);
    node.outline = [[-node.breadth / 2, node.breadth / 2], ...below];
  }
  root.across = -Math.min(...root.outline.map(([low]) => low));
  for (const node of visible.slice(1)) node.across = node.parent.across + node.shift;
}

function ribbon(start, end, [first, top, bottom, last], low, high) {
  const lean = (((end - start) / (Math.abs(end - start) + bottom - top)) * 4) / 3;
  const [near, far] = [low, high].map((side) => (top + bottom) / 2 - lean * side);
  const a = start + low, b = end + low, c = end + high, d = start + high;
  return `M${a} ${first}V${top}C${a} ${near} ${b} ${near} ${b} ${bottom}V${last}H${c}V${bottom}`
    + `C${c} ${far} ${d} ${far} ${d} ${top}V${first}Z`;
}

function arrange() {
  for (const node of nodes) {
    node.visible = !node.parent || (node.parent.visible && node.parent.open);
    for (const part of [node.element, node.edge]) part?.toggleAttribute("hidden", !node.visible);
    node.row.classList.toggle("folded", !node.visible);
    if (node.children.length) for (const part of [node.element, node.row]) part.setAttribute("aria-expanded", node.open);
  }
  const visible = visibleNodes();
  const cut = nodes.length - visible.length;
  byId("print-cut").textContent = cut ? `${words.print_cut} ${cut} / ${nodes.length}` : "";
  placeSubtrees(visible);
  for (const node of visible) {
    node.element.setAttribute("transform", `translate(${turned(node.across, node.along)})`);
    node.stripes.forEach((stripe, index) => {
      const path = ribbon(node.parent.across + node.offset, node.across, node.stops, ...stripe);
      node.edge.children[index].setAttribute("d", path);
    });
  }
  const breadth = Math.max(...visible.map((node) => node.across + node.breadth / 2));
  const length = Math.max(...visible.map((node) => node.along + lengthOf(node)));
  size = turned(breadth, length).map((extent) => extent + 2 * MARGIN);
  drawing.setAttribute("viewBox", [-MARGIN, -MARGIN, ...size].join(" "));
  resize();
}

function resize() {
  drawing.setAttribute("width", size[0] * zoom);
  drawing.setAttribute("height", size[1] * zoom);
}

// Make a change, and scroll so that `node` stays where the reader was looking.
function holding(node, change) {
  const before = node.element.getBoundingClientRect();
  change();
  const after = node.element.getBoundingClientRect();
  viewport.scrollBy(after.x - before.x, after.y - before.y);
}

function setOpen(node, open) {
  node.open = open;
  holding(node, arrange);
  reveal(...(open ? [node.children.at(-1), node.children[0]] : []), node);
}

function onToggle(event, node) {
  event.stopPropagation();
  choose(node);
  setOpen(node, !node.open);
}

// How far to scroll for a stretch to lie between two limits. Its start matters more than its end.
const overshoot = (start, end, low, high) => Math.min(Math.max(0, end - high), start - low);

// Scroll each node into view in turn, in its frame and then in the window, clear of the panel.
function reveal(...wanted) {
  const area = (element) => element.getBoundingClientRect();
  byId("explorer").classList.add("in-use");
  for (const part of wanted.map(shownAs)) {
    if (!isListed()) {
      const { left, right, top, bottom } = area(part), { x, y } = area(viewport);
      viewport.scrollBy(
        overshoot(left, right, x + 8, x + viewport.clientWidth - 8),
        overshoot(top, bottom, y + 8, y + viewport.clientHeight - 8),
      );
    }
    const panel = area(byId("inspector")), isBelow = panel.left < area(byId("explorer")).left + 8;
    scrollBy(0, overshoot(area(part).top, area(part).bottom, 4, innerHeight - 12 - (isBelow ? panel.height : 0)));
  }
}

function pick(node) {
  choose(node);
  reveal(node);
}

function zoomBy(factor) {
  if (isListed()) return;
  zoomTo(zoom * factor);
  reveal(chosen);
}

const fittingZoom = () => Math.min(1, viewport.offsetWidth / size[0], viewport.offsetHeight / size[1]);

function zoomTo(wanted, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
  const frame = viewport.getBoundingClientRect(), before = drawing.getBoundingClientRect();
  const across = (frame.x + x - before.x) / before.width, down = (frame.y + y - before.y) / before.height;
  zoom = Math.min(LARGEST, Math.max(wanted, Math.min(0.3, fittingZoom())));
  resize();
  const after = drawing.getBoundingClientRect();
  viewport.scrollBy(after.x + across * after.width - frame.x - x, after.y + down * after.height - frame.y - y);
}

function startAgain() {
  arrange();
  if (!isListed()) zoomTo(Math.max(SMALLEST_READABLE, fittingZoom()));
  const [x, y] = turned(root.across + MARGIN, 0).map((position) => position * zoom);
  viewport.scrollTo(x - viewport.clientWidth / 2, y - viewport.clientHeight / 2);
  while (!chosen.visible) chosen = chosen.parent;
  choose(chosen);
}

// Open the heaviest nodes for as long as the tree fits at a size that can be read.
function openWhatFits() {
  for (const node of nodes) node.open = node === root;
  const splits = nodes.filter((node) => node.parent && node.children.length);
  const room = [viewport.offsetWidth, Math.max(viewport.offsetHeight, 420)];
  for (const node of splits.sort((a, b) => b.size - a.size).slice(0, 60)) {
    if (!node.parent.open) continue;
    node.open = true;
    arrange();
    node.open = isListed() ? visibleNodes().length <= 15 : size.every((extent, axis) => extent * SMALLEST_READABLE <= room[axis]);
  }
}

function choose(node) {
  chosen = node;
  for (const other of nodes) {
    for (const part of [other.element, other.row]) {
      part.setAttribute("aria-selected", other === node);
      part.setAttribute("tabindex", other === node ? 0 : -1);
    }
  }
  inspect(node);
}

function onKey(event, node) {
  const visible = visibleNodes(), place = visible.indexOf(node), splits = node.children.length > 0;
  const go = (next) => {
    if (!next) return;
    shownAs(next).focus({ preventScroll: true });
    pick(next);
  };
  const toggle = () => splits && setOpen(node, !node.open);
  const action = {
    ArrowDown: () => go(visible[place + 1]),
    ArrowUp: () => go(visible[place - 1]),
    ArrowRight: () => (node.open ? go(node.children[0]) : toggle()),
    ArrowLeft: () => (splits && node.open ? toggle() : go(node.parent)),
    Home: () => go(root),
    End: () => go(visible.at(-1)),
    Enter: toggle,
    " ": toggle,
    "+": () => zoomBy(1.25),
    "-": () => zoomBy(0.8),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

function listen() {
  const openAll = (open) => {
    for (const node of nodes) node.open = open || node === root;
    startAgain();
  };
  byId("zoom-in").onclick = () => zoomBy(1.25);
  byId("zoom-out").onclick = () => zoomBy(0.8);
  byId("view").onclick = () => {
    setListed(!isListed());
    startAgain();
  };
  byId("zoom-fit").onclick = () => zoomTo(fittingZoom());
  byId("unfold-all").onclick = () => openAll(true);
  byId("fold-all").onclick = () => openAll(false);
  viewport.onpointermove = (event) => {
    if (event.pointerType === "mouse" && event.buttons === 1) viewport.scrollBy(-event.movementX, -event.movementY);
  };
  viewport.onwheel = (event) => {
    if (!event.ctrlKey) return; // A touchpad's pinch arrives this way too.
    event.preventDefault();
    const frame = viewport.getBoundingClientRect();
    zoomTo(zoom * Math.exp(-event.deltaY / 300), event.clientX - frame.x, event.clientY - frame.y);
  };
}

// The tree opens as a list where its picture would be cut off at a size that can be read.
function start() {
  prepare();
  addRows();
  listen();
  setListed(false);
  openWhatFits();
  arrange();
  const isCut = size[0] * SMALLEST_READABLE > viewport.offsetWidth;
  if (isCut || (viewport.offsetWidth < 600 && visibleNodes().length < nodes.length)) {
    setListed(true);
    openWhatFits();
  }
  startAgain();
}
