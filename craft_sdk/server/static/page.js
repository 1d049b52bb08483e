// Sends the chosen file to /detect, and draws each page with its outlines. Names and errors are only ever set as text.

const byId = (id) => document.getElementById(id);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
let file;
let underWay;

function svgElement(name, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

function drawing({ width, height, preview, detections }) {
  const svg = svgElement("svg", { viewBox: `0 0 ${width} ${height}` });
  const href = `data:image/jpeg;base64,${preview}`;
  svg.append(svgElement("image", { href, width, height, preserveAspectRatio: "none" }));
  for (const { polygon, label, score } of detections) {
    const outline = svg.appendChild(svgElement("polygon", { points: polygon.join(" ") }));
    outline.appendChild(svgElement("title")).textContent = `${label ?? "score"} ${score}`;
  }
  return svg;
}

function figureOf(row, level) {
  const figure = document.createElement("figure");
  const caption = figure.appendChild(document.createElement("figcaption"));
  caption.textContent = `Page ${row.page ?? 1}: ${row.error ?? counted(row.detections.length, level)}`;
  if (row.error) caption.className = "failed";
  else figure.append(drawing(row));
  return figure;
}

function report(text, failed = false) {
  byId("status").textContent = `${file.name}: ${text}`;
  byId("status").classList.toggle("failed", failed);
}

async function fetchRows(level, signal) {
  const key = byId("key").value;
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const reply = await fetch(`detect?preview=true&level=${level}`, { method: "POST", body: file, headers, signal });
  if (reply.status === 401) {
    byId("key-field").hidden = false;
    byId("key").focus();
    throw new Error(key ? "the key is wrong" : "this server needs a key; type it above and press Enter");
  }
  if (reply.ok) return reply.json();
  const refusal = await reply.json().catch(() => ({})); // a proxy's own reply may not be JSON
  throw new Error(refusal.detail ?? `the server replied with status ${reply.status}`);
}

async function detect(chosen) {
  if (!chosen) return;
  file = chosen;
  underWay?.abort(); // or a slow earlier reply could replace this one
  underWay = new AbortController();
  const level = byId("level").value;
  byId("pages").replaceChildren();
  report("working…");
  try {
    const rows = await fetchRows(level, underWay.signal);
    byId("pages").replaceChildren(...rows.map((row) => figureOf(row, level)));
    const found = rows.flatMap((row) => row.detections ?? []).length;
    report(`${counted(found, level)} on ${counted(rows.length, "page")}`);
  } catch (error) {
    if (error.name !== "AbortError") report(error.message, true);
  }
}

byId("file").addEventListener("change", (event) => detect(event.target.files[0]));
for (const id of ["level", "key"]) byId(id).addEventListener("change", () => detect(file));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  byId("file").value = "";
  detect(event.dataTransfer.files[0]);
});
