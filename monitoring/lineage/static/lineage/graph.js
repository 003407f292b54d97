// The server draws the graph. This adds the arrow keys, finding, zooming and dragging.
// A refresh replaces the drawing, so nothing here keeps hold of its elements.
"use strict";

const graph = document.getElementById("graph");
const finder = document.getElementById("graph-find");
const canvas = () => graph.querySelector(".y-canvas");
const boxes = () => [...graph.querySelectorAll(".y-box")];
const linesOf = (box, end) => [...graph.querySelectorAll(`path[data-${end}="${box.dataset.box}"]`)];
const boxAt = (line, end) => graph.querySelector(`[data-box="${line.dataset[end]}"]`);
let zoom = 1;

function centre(box) {
  const [inner, outer] = [box, canvas()].map((element) => element.getBoundingClientRect());
  canvas().scrollBy(inner.x - outer.x + (inner.width - outer.width) / 2, inner.y - outer.y + (inner.height - outer.height) / 2);
}

function zoomThatFits() {
  const { width, height } = graph.querySelector(".y-drawing").style;
  const tallest = parseFloat(getComputedStyle(canvas()).maxHeight);
  return Math.min(1, (canvas().offsetWidth - 2) / parseFloat(width), tallest / parseFloat(height));
}

function setZoom(value) {
  zoom = Math.min(Math.max(value, 0.05), 1.6);
  graph.style.setProperty("--zoom", zoom);
  graph.classList.toggle("y-far", zoom < 0.4);
  light(null);
  centre(graph.querySelector('.y-box[tabindex="0"]') ?? graph.querySelector(".y-box[aria-current]"));
}

// In a dense graph, the chosen table's lines are lit while no other's are.
function light(pointed) {
  const box = pointed ?? graph.querySelector(".y-dense .y-box[aria-current]");
  for (const line of graph.querySelectorAll(".y-lit")) line.classList.remove("y-lit");
  if (box) for (const line of [...linesOf(box, "from"), ...linesOf(box, "to")]) line.classList.add("y-lit");
}

// The graph is one stop for the Tab key, at the box that last had the focus.
function moveTo(box) {
  for (const each of boxes()) each.tabIndex = each === box ? 0 : -1;
  box.focus({ preventScroll: true });
  box.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function neighbours(box, key) {
  const column = () => boxes().filter((other) => other.style.left === box.style.left);
  if (key === "ArrowLeft") return linesOf(box, "to").map((line) => boxAt(line, "from"));
  if (key === "ArrowRight") return linesOf(box, "from").map((line) => boxAt(line, "to"));
  if (key === "ArrowUp") return column().filter((other) => other.offsetTop < box.offsetTop);
  if (key === "ArrowDown") return column().filter((other) => other.offsetTop > box.offsetTop);
  if (key === "Home") return [graph.querySelector(".y-box[aria-current]")];
}

function find() {
  const text = finder.value.trim().toLowerCase();
  const fits = (box) => text !== "" && `${box.title.split("\n")[0]} ${box.querySelector("em")?.textContent ?? ""}`.toLowerCase().includes(text);
  const found = boxes().filter((box) => box.classList.toggle("y-found", fits(box)));
  document.getElementById("graph-found").value = text ? `${found.length} found` : "";
  return found;
}

graph.addEventListener("keydown", (event) => {
  const box = event.target.closest(".y-box");
  const others = box && !event.altKey && !event.metaKey && neighbours(box, event.key);
  if (!others) return;
  event.preventDefault();
  const distance = (other) => Math.hypot(other.offsetLeft - box.offsetLeft, other.offsetTop - box.offsetTop);
  const [nearest] = others.filter((other) => other !== box).sort((a, b) => distance(a) - distance(b));
  if (nearest) moveTo(nearest);
});
graph.addEventListener("pointerover", (event) => light(event.target.closest(".y-box") ?? document.activeElement.closest(".y-box")));
graph.addEventListener("focusin", (event) => light(event.target.closest(".y-box")));
graph.addEventListener("pointermove", (event) => {
  const isDragging = event.pointerType === "mouse" && event.buttons === 1 && event.target.closest(".y-canvas");
  if (isDragging) canvas().scrollBy(-event.movementX, -event.movementY);
});
graph.addEventListener("click", (event) => {
  const by = event.target.closest("[data-zoom]")?.dataset.zoom;
  if (by) setZoom(by === "fit" ? zoomThatFits() : zoom * by);
});
finder.addEventListener("input", () => find().slice(0, 1).forEach(centre));
finder.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  // Or the box that gets the focus would take this key too, and open.
  event.preventDefault();
  find().slice(0, 1).forEach(moveTo);
});

document.getElementById("graph-tools").hidden = false;
// The theme hides the page until its own script has run, and console.js then scrolls with no regard to the zoom.
// Below three quarters, names are hard to read.
addEventListener("load", () => setTimeout(() => setZoom(zoomThatFits() < 0.75 ? 0.85 : zoomThatFits())));
