"use strict";

const [searchInput, changedCheckbox, sortedCheckbox, zoomedCheckbox, noMatchesNote] =
  ["search", "changed", "sorted", "zoomed", "no-matches"].map((id) => document.getElementById(id));
const main = document.querySelector("main");
const nav = document.querySelector("nav");
const links = [...nav.children];
let current;

// The URL fragment identifies the function, so the back button and shared links both work.
function showCurrentFunction() {
  current?.removeAttribute("aria-current");
  current = links.find((link) => link.hash === location.hash)
    ?? links.find((link) => link.matches(".changed"))
    ?? links[0];
  if (!current) return;
  current.setAttribute("aria-current", "true");
  current.scrollIntoView({ block: "nearest" });
  main.replaceChildren(document.getElementById(current.hash.slice(1)).content.cloneNode(true));
}

function updateFunctionList() {
  const query = searchInput.value.toLowerCase();
  for (const link of links) {
    link.hidden = !link.title.toLowerCase().includes(query)
      || (changedCheckbox.checked && !link.matches(".changed"));
  }
  const compareGrowth = (a, b) =>
    sortedCheckbox.checked ? b.dataset.growth - a.dataset.growth : 0;
  nav.replaceChildren();
  for (const link of [...links].sort(compareGrowth)) nav.append(link);
  noMatchesNote.hidden = links.some((link) => !link.hidden);
}

function moveSelection(offset) {
  const visibleLinks = [...nav.children].filter((link) => !link.hidden);
  visibleLinks[visibleLinks.indexOf(current) + offset]?.click();
}

// A block has the class "bN" in its graph and in its text, and the same data-block
// attribute before and after the pipeline.
function selectBlock(target) {
  const panel = target.closest("section");
  const graphPanels = [...main.querySelectorAll(".graph")];
  const codePanels = [...main.querySelectorAll(".code")];
  const panelIndex = Math.max(graphPanels.indexOf(panel), codePanels.indexOf(panel));
  const getSelector = (block) => "." + [...block.classList].find((name) => /^b\d+$/.test(name));
  const name = codePanels[panelIndex].querySelector(getSelector(target)).dataset.block;
  for (const element of main.querySelectorAll(".selected")) element.classList.remove("selected");
  codePanels.forEach((codePanel, index) => {
    const block = [...codePanel.querySelectorAll("pre")].find((pre) => pre.dataset.block === name);
    if (!block) return;
    for (const element of [block, graphPanels[index].querySelector(getSelector(block))]) {
      element?.classList.add("selected");
      if (element !== target) element?.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
  });
}

main.addEventListener("click", (event) => {
  const block = event.target.closest(".node, .code pre");
  if (block) selectBlock(block);
});
document.addEventListener("keydown", (event) => {
  if (event.target === searchInput) {
    if (event.key === "Enter") nav.querySelector("a:not([hidden])")?.click();
  } else if (!(event.ctrlKey || event.metaKey || event.altKey)) {
    if (event.key === "j") moveSelection(1);
    if (event.key === "k") moveSelection(-1);
  }
});
for (const control of [searchInput, changedCheckbox, sortedCheckbox]) {
  control.addEventListener("input", updateFunctionList);
}
zoomedCheckbox.addEventListener("input", () => {
  main.classList.toggle("zoomed", zoomedCheckbox.checked);
});
window.addEventListener("hashchange", showCurrentFunction);
updateFunctionList();
showCurrentFunction();
