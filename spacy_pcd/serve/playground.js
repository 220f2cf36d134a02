"use strict";

const DELAY_MS = 120;
const $ = (id) => document.getElementById(id);
const slotsOf = new Map(); // by domain: rows of {name, settings}
let served; // the server's schema
let isEdited = false;
let timer;
let latest = 0;

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function editedSchema() {
  const domains = Object.entries(served.domains).map(([name, domain]) => {
    const rows = slotsOf.get(name).filter((row) => row.name);
    const repeated = rows.find((row, i) => rows.findIndex((r) => r.name === row.name) !== i);
    if (repeated) throw new Error(`Two slots are named ${repeated.name}.`);
    const slots = Object.fromEntries(rows.map((row) => [row.name, row.settings]));
    return [name, { ...domain, slots }];
  });
  return { ...served, domains: Object.fromEntries(domains) };
}

function slotNames() {
  return [...new Set([...slotsOf.values()].flat().map((row) => row.name))].filter(Boolean);
}

function showSlot(row) {
  const view = $("slot").content.firstElementChild.cloneNode(true);
  for (const input of view.querySelectorAll("input")) {
    const key = input.name;
    input.value = key === "name" ? row.name : [row.settings[key] ?? []].flat().join("; ");
    input.addEventListener("input", () => {
      const text = input.value.trim();
      const examples = text.split(";").map((part) => part.trim()).filter(Boolean);
      if (key === "name") row.name = text;
      else if (text) row.settings[key] = key === "examples" ? examples : text;
      else delete row.settings[key];
      schemaChanged();
    });
  }
  view.querySelector("button").addEventListener("click", () => {
    const rows = slotsOf.get($("domain").value);
    rows.splice(rows.indexOf(row), 1);
    view.remove();
    $("add").focus();
    schemaChanged();
  });
  $("slots").append(view);
  return view;
}

function showSlots() {
  $("slots").replaceChildren();
  slotsOf.get($("domain").value).forEach(showSlot);
}

function showRequested() {
  const chosen = $("requested").value;
  const options = slotNames().map((name) => new Option(name, name, false, name === chosen));
  $("requested").replaceChildren(new Option("nothing", ""), ...options);
}

function showResult({ text, spans, domain, domain_scores: scores }) {
  const characters = [...text]; // offsets count code points
  const parts = [];
  let done = 0;
  for (const span of spans) {
    const mark = element("mark", span.text);
    mark.style.setProperty("--hue", 45 + 137 * slotNames().indexOf(span.label));
    mark.append(element("small", span.label));
    parts.push(characters.slice(done, span.start).join(""), mark);
    done = span.end;
  }
  $("marked").replaceChildren(...parts, characters.slice(done).join(""));
  const chosen = domain ? `Domain: ${domain} (${scores[domain].toFixed(2)})` : "Fits no domain";
  $("chosen").textContent = text.trim() && slotsOf.size > 1 ? chosen : "";
  $("spans").hidden = !spans.length;
  $("spans").tBodies[0].replaceChildren(
    ...spans.map((span) => {
      const cells = [span.label, span.text, JSON.stringify(span.value), span.score.toFixed(2)];
      const row = element("tr", "");
      row.append(...cells.map((cell) => element("td", cell)));
      return row;
    }),
  );
}

async function tag() {
  const number = ++latest;
  let result = { text: "", spans: [] };
  let problem = "";
  try {
    const requested = [$("requested").value].filter(Boolean);
    const schema = isEdited ? editedSchema() : null;
    const response = await fetch("tag", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ text: $("text").value, requested, schema }),
    });
    const body = await response.json();
    if (!response.ok) throw new Error(body.detail);
    result = body;
  } catch (error) {
    problem = error.message;
  }
  if (number !== latest) return; // a later keystroke has overtaken this one
  $("error").textContent = problem;
  showResult(result);
}

function tagSoon() {
  clearTimeout(timer);
  timer = setTimeout(tag, DELAY_MS);
}

function schemaChanged() {
  isEdited = true;
  showRequested();
  tagSoon();
}

function download() {
  try {
    const file = new Blob([JSON.stringify(editedSchema(), null, 2)], { type: "application/json" });
    const link = { href: URL.createObjectURL(file), download: "schema.json" };
    Object.assign(element("a", ""), link).click();
  } catch (error) {
    $("error").textContent = error.message;
  }
}

async function start() {
  served = await (await fetch("schema")).json();
  for (const [domain, { slots }] of Object.entries(served.domains)) {
    slotsOf.set(domain, Object.entries(slots).map(([name, settings]) => ({ name, settings })));
    $("domain").append(new Option(domain, domain));
  }
  $("domain-label").hidden = slotsOf.size === 1;
  $("domain").addEventListener("change", showSlots);
  $("text").addEventListener("input", tagSoon);
  $("requested").addEventListener("change", tagSoon);
  $("download").addEventListener("click", download);
  $("add").addEventListener("click", () => {
    const row = { name: "", settings: {} };
    slotsOf.get($("domain").value).push(row);
    showSlot(row).querySelector("input").focus();
  });
  showSlots();
  showRequested();
  tagSoon();
}

start();
