// The same tree as an indented list, for narrow screens and for print.
const DEEPEST_INDENT = 10;
const firstPart = (fact, index) => (index ? fact.split(" | ")[0] : fact);

function addRows() {
  for (const node of nodes) {
    const mark = element("span", "mark"), facts = element("span", "note", node.facts.slice(0, 2).map(firstPart).join(" · "));
    node.row = element("li", "indented", mark, element("span", "", node.condition, facts));
    node.row.style.setProperty("--depth", Math.min(node.level - 1, DEEPEST_INDENT));
    if (node.colour) node.row.style.setProperty("--colour", node.colour);
    node.row.setAttribute("role", "treeitem");
    node.row.setAttribute("aria-level", node.level);
    node.row.addEventListener("click", () => pick(node));
    node.row.addEventListener("keydown", (event) => onKey(event, node));
    if (node.children.length) mark.addEventListener("click", (event) => onToggle(event, node));
    byId("outline").append(node.row);
  }
}

function setListed(listed) {
  byId("explorer").classList.toggle("listed", listed);
  byId("view").textContent = listed ? words.as_picture : words.as_list;
}
