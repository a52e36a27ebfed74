// The prediction page: send scans or measurements to the API, and show the predictions.

let model; // what `api/model` says of the model
let currentRequest = 0; // a response to any earlier request is out of date

// Elements

const byId = (id) => document.getElementById(id);

// Strings become text nodes, so that no file, class or column name is read as HTML.
function element(name, properties, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const note = (text) => element("p", { className: "note" }, text);
const banner = (severity, text) => element("p", { className: `verdict ${severity}` }, text);
const listItems = (texts) => texts.map((text) => element("li", {}, text));

function percent(probability) {
  if (probability > 0.999) return "> 99.9%";
  if (probability < 0.001) return "< 0.1%";
  return `${(100 * probability).toFixed(1)}%`;
}

// Predictions

function probabilityBar(className, probability) {
  return element("div", { className: "bar" },
    element("span", {}, className),
    element("progress", { value: probability, ariaLabel: className }),
    element("span", {}, percent(probability)));
}

function predictionPanel(prediction) {
  const title = note(model.columns ? `Row ${prediction.id}` : prediction.id);
  const panel = element("div", {}, title);
  if (!prediction.predicted) {
    panel.append(element("h3", {}, "No answer"), banner("caution", "No measurement was given."));
    return panel;
  }
  panel.append(element("h3", {}, `Called ${prediction.predicted}`));
  if (prediction.unfamiliar) {
    panel.append(banner("fail", `Do not rely on this answer: ${prediction.unfamiliar_reason}.`));
  }
  for (const name of model.classes) {
    panel.append(probabilityBar(name, prediction.probabilities[name]));
  }
  if (model.threshold !== null) {
    panel.append(note(`${model.positive} is called from ${percent(model.threshold)}.`));
  }
  return panel;
}

function reasonsPanel(prediction) {
  return element("div", {},
    element("h4", {}, "Leading reasons"),
    element("ul", {}, ...listItems(prediction.reasons)),
    note(`In brackets: how far each moved the probability of ${prediction.predicted}.`));
}

function heatMapFigure(prediction) {
  return element("figure", {},
    element("img", { src: prediction.heat_map, alt: `Heat map of ${prediction.id}` }),
    element("figcaption", {}, "Orange marks what spoke for the call. It is no outline of a lesion."));
}

// The card of one scan, slice or row.
function caseCard(prediction) {
  const card = element("article", { className: "answer case" }, predictionPanel(prediction));
  if (!prediction.predicted) return card;
  if (prediction.reasons.length) card.append(reasonsPanel(prediction));
  if (prediction.heat_map) card.append(heatMapFigure(prediction));
  return card;
}

// The card of a whole volume.
function eyeCard(eye, slices) {
  const card = element("article", { className: "answer" },
    note(`${eye.id} ${eye.eye}`),
    element("h3", {}, `This eye is called ${eye.predicted}`),
    element("p", {}, `The slices that bear most on it: ${eye.slices.join(", ")}.`));
  const unfamiliarCount = slices.filter((slice) => slice.unfamiliar).length;
  if (unfamiliarCount) card.append(banner("fail", `Unfamiliar slices in this volume: ${unfamiliarCount}.`));
  return card;
}

function showPredictions({ cases, eyes, notes }) {
  const slicesOf = (eye) => cases.filter((prediction) => prediction.volume === eye.id);
  const isKeySlice = ({ volume, slice }) => eyes.some((eye) => eye.id === volume && eye.slices.includes(slice));
  // Slices that bear little on their eye's prediction are folded away.
  const otherSlices = new Set(eyes.flatMap(slicesOf).filter((prediction) => !isKeySlice(prediction)));
  const mainCases = cases.filter((prediction) => !otherSlices.has(prediction));

  const results = byId("results");
  results.replaceChildren(
    element("h2", {}, "Answers"),
    ...notes.map((text) => banner("caution", text)),
    ...eyes.map((eye) => eyeCard(eye, slicesOf(eye))),
    ...mainCases.map(caseCard));
  if (otherSlices.size) {
    const cards = [...otherSlices].map(caseCard);
    results.append(element("details", {}, element("summary", {}, "The other slices"), ...cards));
  }
  results.hidden = false;
  results.focus();
}

function showError(error) {
  byId("status").textContent = "";
  const message = byId("error");
  message.textContent = error.message;
  message.hidden = false;
  message.scrollIntoView({ block: "nearest" });
}

// Predictions are shown only while they belong to what was last entered, so a pending response is dropped too.
function clearPredictions() {
  currentRequest += 1;
  byId("results").hidden = true;
  byId("error").hidden = true;
  byId("status").textContent = "";
}

// Requests

async function callApi(path, options = {}) {
  const headers = { ...options.headers };
  const token = decodeURIComponent(location.hash.slice(1));
  if (token) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("The server did not answer. Check that it is running, and that the upload is not too large.");
  });
  const body = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (!response.ok) throw new Error(body.error);
  return body;
}

async function predict(path, options) {
  clearPredictions();
  const request = currentRequest;
  byId("status").textContent = "Working…";
  try {
    const predictions = await callApi(path, { method: "POST", ...options });
    if (request !== currentRequest) return;
    byId("status").textContent = `${predictions.cases.length} answered.`;
    showPredictions(predictions);
  } catch (error) {
    if (request === currentRequest) showError(error);
  }
}

function predictFiles(files) {
  const body = new FormData();
  for (const file of files) body.append("files", file);
  if (files.length) predict("files", { body });
  byId("files").value = ""; // so that choosing the same file again counts as a change
}

function predictTypedRow() {
  const row = Object.fromEntries(
    [...byId("fields").querySelectorAll("[data-column]")].map((field) => [field.dataset.column, field.value]));
  predict("rows", { body: JSON.stringify({ rows: [row] }), headers: { "Content-Type": "application/json" } });
}

// The model

// A menu for a column with categories, or else a box for a number.
function measurementField(column, categories) {
  let field;
  if (categories) {
    const options = ["", ...categories].map((category) => new Option(category, category));
    field = element("select", {}, ...options);
  } else {
    field = element("input");
  }
  field.dataset.column = column;
  return element("label", {}, column, field);
}

function showModel(description) {
  model = description;
  byId("title").textContent = model.classes.join(" · ");
  byId("synthetic").hidden = !model.synthetic;
  byId("verdict").className = `verdict ${model.verdict}`;
  byId("verdict").append(element("b", {}, `This model's verdict: ${model.verdict}. `), model.verdict_in_words);
  if (model.scores) byId("scores").textContent = `With 95% intervals. ${model.scores}`;
  byId("limits").append(...listItems(model.limits));

  const takesTable = Boolean(model.columns);
  byId("wanted").textContent = takesTable ? "A CSV or Excel table, with a row an eye" : "B-scans, or a volume";
  byId("files").multiple = !takesTable;
  for (const [column, categories] of Object.entries(model.columns ?? {})) {
    byId("fields").append(measurementField(column, categories));
  }
  byId("measurements").hidden = !takesTable;
  for (const id of ["verdict", "drop", "about"]) byId(id).hidden = false;
}

// Events

byId("files").onchange = () => predictFiles(byId("files").files);
byId("measurements").oninput = clearPredictions;
byId("measurements").onsubmit = (event) => {
  event.preventDefault();
  predictTypedRow();
};
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") predictFiles(event.dataTransfer.files);
  });
}
// The token is in the address's fragment, and a browser does not reload when only that changes.
addEventListener("hashchange", () => location.reload());

callApi("model").then(showModel, showError);
