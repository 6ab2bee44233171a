"use strict";

// Agents' words reach the page only through `append`, as text nodes.
function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

function link(name, className, ...children) {
  return Object.assign(make("a", className, ...children), { href: `#${name}` });
}

function searchPattern(sought) {
  return new RegExp(`(${sought.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
}

function marked(text, sought) {
  if (!sought) return [text];
  return text.split(searchPattern(sought)).map((part, index) => (index % 2 ? make("mark", "", part) : part));
}

function stateOf(job) {
  return job.accepted === null ? "absent" : job.accepted ? "accepted" : "failed";
}

function textsOf(job) {
  const entries = [...job.steps, ...job.gate_logs].flatMap((entry) => [entry.text, entry.result ?? ""]);
  return [job.diff, ...job.failed_tests, ...job.checks.map((check) => check.detail), ...entries];
}

function scrolling(className, children) {
  return Object.assign(make("pre", className, children), { tabIndex: 0 });
}

function diffView(diff, sought) {
  const lines = diff.split("\n");
  const isHeader = (at) => lines[at]?.startsWith("--- ") && lines[at + 1]?.startsWith("+++ ");
  const kinds = { "+": "added", "-": "removed", "@": "hunk", F: "file" };
  const kindAt = (at) => (isHeader(at) || isHeader(at - 1) ? "file" : kinds[lines[at][0]]);
  return scrolling("diff", lines.map((line, at) => make("span", kindAt(at), marked(`${line}\n`, sought))));
}

function folded(title, output, sought, open) {
  const details = make("details", "", make("summary", "", title), scrolling("", marked(output, sought)));
  details.open = open || Boolean(sought && searchPattern(sought).test(output));
  return details;
}

function stepView(step, sought) {
  const text = make("div", ["says", "prompt"].includes(step.label) ? "text prose" : "text", marked(step.text, sought));
  const flags = [step.failed && make("small", "bad", "failed"), step.delegated && make("small", "", "delegated")];
  if (step.times) text.append(make("small", "", ` (${step.times} times)`));
  const body = step.result ? folded(text, step.result, sought, step.label === "output") : text;
  const item = make("li", step.delegated ? "delegated" : "", make("div", "label", step.label, flags), body);
  item.dataset.label = step.label;
  return item;
}

function gateView(job, { name, passed, detail }, sought) {
  const title = make("div", "", make("i", `mark ${passed ? "accepted" : "failed"}`), name, make("small", "", marked(passed ? "" : ` ${detail}`, sought)));
  const output = job.gate_logs.find((entry) => entry.text === name)?.result;
  if (!output) return make("li", "", title);
  return make("li", "", folded(title, output, sought, !job.failed_tests.length));
}

function checksView(job, sought) {
  const tests = job.failed_tests.map((name) => make("li", "", marked(name, sought)));
  return [
    make("ul", "gates", job.checks.map((check) => gateView(job, check, sought))),
    job.tests && make("p", "", job.tests),
    tests.length && make("ul", "tests", tests),
  ];
}

function headingView(job) {
  const { suite, version } = document.body.dataset;
  const more = make("code", "", `twoarm show ${suite} ${job.id} --suite-version ${version}`);
  return [
    make("h3", "", link(job.id, "", job.arm), make("span", "result", job.result)),
    ...job.facts.map((fact) => make("p", "muted", fact)),
    job.cut && make("p", "muted", "Shortened here. For more: ", more),
  ];
}

// Every panel has the same parts, even if empty, so that they line up with their neighbours'.
function panelView(job, sought) {
  const part = (title, body) => make("div", "part", title && body && make("h4", "", title), body);
  const lacking = (text) => job.accepted !== null && make("p", "muted", job.kept ? text : "Not in this copy of the study.");
  const lastWords = job.steps.findLast((step) => step.label === "says" && !step.delegated);
  const steps = Object.assign(make("ol", "steps", job.steps.map((step) => stepView(step, sought))), { tabIndex: 0 });
  const panel = make("article", `panel ${stateOf(job)}`,
    part("", headingView(job)),
    part("Gates", job.checks.length && checksView(job, sought)),
    part("Its last message", lastWords && make("div", "text prose", lastWords.text)),
    part("Diff", job.diff ? diffView(job.diff, sought) : lacking("It changed no file.")),
    part("Steps", job.steps.length ? steps : lacking("It left no steps or output.")));
  panel.dataset.job = job.id;
  return panel;
}
