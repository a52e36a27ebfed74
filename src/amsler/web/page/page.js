const $ = (id) => document.getElementById(id);
let model, latest;

// Strings become text nodes, so that no file, class or column name is read as HTML.
function tag(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children.filter(Boolean));
  return element;
}

async function ask(path, options = {}) {
  const token = decodeURIComponent(location.hash.slice(1));
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("The server did not answer. Check that it is running, and that the upload is not too large.");
  });
  const body = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (!response.ok) throw new Error(body.error);
  return body;
}

function showError(error) {
  $("status").textContent = "";
  Object.assign($("error"), { textContent: error.message, hidden: false }).scrollIntoView({ block: "nearest" });
}

const percent = (p) => (p > 0.999 ? "> 99.9%" : p < 0.001 ? "< 0.1%" : `${(100 * p).toFixed(1)}%`);
const items = (texts) => texts.map((text) => tag("li", {}, text));

function showCase(one) {
  const title = tag("p", { className: "note" }, model.columns ? `Row ${one.id}` : one.id);
  if (!one.predicted) {
    const advice = tag("p", { className: "verdict caution" }, "No measurement was given.");
    return tag("article", { className: "answer case" }, tag("div", {}, title, tag("h3", {}, "No answer"), advice));
  }
  const bars = model.classes.map((name) => {
    const value = one.probabilities[name];
    const bar = tag("progress", { value, ariaLabel: name });
    return tag("div", { className: "bar" }, tag("span", {}, name), bar, tag("span", {}, percent(value)));
  });
  const warning = `Do not rely on this answer: ${one.unfamiliar_reason}.`;
  const rule = model.threshold !== null && `${model.positive} is called from ${percent(model.threshold)}.`;
  const answer = tag("div", {},
    title,
    tag("h3", {}, `Called ${one.predicted}`),
    one.unfamiliar && tag("p", { className: "verdict fail" }, warning),
    ...bars,
    rule && tag("p", { className: "note" }, rule));
  const reasons = one.reasons.length && tag("div", {},
    tag("h4", {}, "Leading reasons"),
    tag("ul", {}, ...items(one.reasons)),
    tag("p", { className: "note" }, `In brackets: how far each moved the probability of ${one.predicted}.`));
  const map = one.heat_map && tag("figure", {},
    tag("img", { src: one.heat_map, alt: `Heat map of ${one.id}` }),
    tag("figcaption", {}, "Orange marks what spoke for the call. It is no outline of a lesion."));
  return tag("article", { className: "answer case" }, answer, reasons, map);
}

function show({ cases, eyes, notes }) {
  const slicesOf = (eye) => cases.filter((one) => one.id.startsWith(`${eye.id}#`));
  const volumes = eyes.map((eye) => {
    const unfamiliar = slicesOf(eye).filter((one) => one.unfamiliar).length;
    return tag("article", { className: "answer" },
      tag("p", { className: "note" }, `${eye.id} ${eye.eye}`),
      tag("h3", {}, `This eye is called ${eye.predicted}`),
      tag("p", {}, `The slices that bear most on it: ${eye.slices.join(", ")}.`),
      unfamiliar && tag("p", { className: "verdict fail" }, `Unfamiliar slices in this volume: ${unfamiliar}.`));
  });
  const driving = new Set(eyes.flatMap((eye) => eye.slices.map((number) => `${eye.id}#${number}`)));
  const others = new Set(eyes.flatMap(slicesOf).filter((one) => !driving.has(one.id)));
  $("results").replaceChildren(
    tag("h2", {}, "Answers"),
    ...notes.map((note) => tag("p", { className: "verdict caution" }, note)),
    ...volumes,
    ...cases.filter((one) => !others.has(one)).map(showCase));
  if (others.size) {
    $("results").append(tag("details", {}, tag("summary", {}, "The other slices"), ...[...others].map(showCase)));
  }
  $("results").hidden = false;
  $("results").focus();
}

// An answer is shown only while it belongs to what was last entered.
function forget() {
  $("results").hidden = $("error").hidden = true;
  $("status").textContent = "";
  return (latest = {});
}

async function send(path, options) {
  const request = forget();
  $("status").textContent = "Working…";
  try {
    const answers = await ask(path, { method: "POST", ...options });
    if (request !== latest) return;
    $("status").textContent = `${answers.cases.length} answered.`;
    show(answers);
  } catch (error) {
    if (request === latest) showError(error);
  }
}

function sendFiles(files) {
  const body = new FormData();
  for (const file of files) body.append("files", file);
  if (files.length) send("files", { body });
  $("files").value = "";
}

function showModel() {
  $("title").textContent = model.classes.join(" · ");
  $("synthetic").hidden = !model.synthetic;
  $("verdict").className = `verdict ${model.verdict}`;
  $("verdict").append(tag("b", {}, `This model's verdict: ${model.verdict}. `), model.verdict_in_words);
  $("scores").textContent = model.scores && `With 95% intervals. ${model.scores}`;
  $("limits").append(...items(model.limits));
  $("wanted").textContent = model.columns ? "A CSV or Excel table, with a row an eye" : "B-scans, or a volume";
  $("files").multiple = !model.columns;
  for (const [name, levels] of Object.entries(model.columns ?? {})) {
    const field = levels ? tag("select", {}, ...["", ...levels].map((one) => new Option(one, one))) : tag("input");
    field.dataset.column = name;
    $("fields").append(tag("label", {}, name, field));
  }
  $("measurements").hidden = !model.columns;
  $("verdict").hidden = $("drop").hidden = $("about").hidden = false;
}

$("files").onchange = () => sendFiles($("files").files);
$("measurements").oninput = forget;
$("measurements").onsubmit = (event) => {
  event.preventDefault();
  const fields = [...$("fields").querySelectorAll("[data-column]")];
  const rows = [Object.fromEntries(fields.map((field) => [field.dataset.column, field.value]))];
  send("rows", { body: JSON.stringify({ rows }), headers: { "Content-Type": "application/json" } });
};
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    $("drop").classList.toggle("over", kind === "dragover");
    if (kind === "drop") sendFiles(event.dataTransfer.files);
  });
}
addEventListener("hashchange", () => location.reload());

ask("model").then((about) => { model = about; showModel(); }, showError);
