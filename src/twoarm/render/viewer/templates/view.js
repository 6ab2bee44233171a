const byId = (id) => document.getElementById(id);
const [search, filter, stratum, overview, page] = ["search", "filter", "stratum", "overview", "task"].map(byId);
const rows = new Map([...byId("grid").tBodies[0].rows].map((row) => [row.dataset.task, row]));
const arms = [...document.querySelectorAll("#grid .arm")].map((cell) => cell.textContent);
const parsed = new Map();
const STEP_FILTERS = { "": "All steps", says: "Messages", runs: "Commands", reads: "Reads", edits: "Edits", skill: "Skills", tool: "Other tools" };
let current = { task: null, repetition: null };
let stepFilter = "";

function dataOf(task) {
  if (!parsed.has(task)) parsed.set(task, JSON.parse(byId(`jobs of ${task}`).content.textContent));
  return parsed.get(task);
}

function sought() {
  return search.value.trim();
}

function jobsFound(task) {
  if (!sought()) return [];
  const pattern = searchPattern(sought());
  return dataOf(task).jobs.filter((job) => textsOf(job).some((text) => pattern.test(text)));
}

function listed() {
  return [...rows.keys()].filter((task) => !rows.get(task).hidden);
}

function applyFilters() {
  for (const [task, row] of rows) {
    const found = new Set(jobsFound(task).map((job) => `#${job.id}`));
    const named = searchPattern(sought()).test(task);
    const passes = !filter.value || row.dataset.is.split(" ").includes(filter.value);
    row.hidden = !(passes && [row.dataset.stratum, ""].includes(stratum.value) && (named || found.size));
    for (const mark of row.querySelectorAll(".mark")) {
      mark.classList.toggle("faint", !named && !found.has(mark.getAttribute("href")));
    }
  }
  byId("count").value = listed().length < rows.size ? `${listed().length} of ${rows.size} tasks` : "";
}

// The repetition to open with: one that the search finds, or else one in which the arms' results part.
function tellingRepetition(task) {
  const { jobs } = dataOf(task);
  const parts = (job) => job.accepted === false && jobs.some((other) => other.repetition === job.repetition && other.accepted);
  const found = jobsFound(task);
  return (found.find(parts) ?? found[0] ?? jobs.find(parts) ?? jobs.find((job) => job.accepted === false) ?? jobs[0]).repetition;
}

function neighbour(step) {
  const tasks = listed();
  const from = current.task ?? document.activeElement.closest("tr")?.dataset.task;
  return tasks.includes(from) ? tasks[tasks.indexOf(from) + step] : tasks[0];
}

function repetitionsView(jobs) {
  const firsts = jobs.filter((job) => job.arm === arms[0]);
  return make("nav", "repetitions", firsts.map((first) => {
    const marks = jobs.filter((job) => job.repetition === first.repetition).map((job) => make("i", `mark ${stateOf(job)}`));
    const tab = link(first.id, "", `Repetition ${first.repetition}`, marks);
    if (first.repetition === current.repetition) tab.setAttribute("aria-current", "true");
    return tab;
  }));
}

function failuresView(failures) {
  const row = (tag, cells) => make("tr", "", cells.map((cell) => make(tag, "", cell)));
  const table = make("table", "figures", row("th", ["jobs in which it failed", ...arms]), failures.map((cells) => row("td", cells)));
  return make("div", "failures", make("h4", "", "Over all repetitions"), make("div", "scroll", table));
}

function stepFilterView() {
  const choice = make("select", "", Object.entries(STEP_FILTERS).map(([value, text]) => new Option(text, value)));
  choice.setAttribute("aria-label", "Which steps");
  choice.value = stepFilter;
  choice.onchange = () => {
    stepFilter = choice.value;
    filterSteps();
  };
  return choice;
}

function filterSteps() {
  for (const item of page.querySelectorAll(".steps > li")) item.hidden = ![item.dataset.label, ""].includes(stepFilter);
}

function showTask(chosen) {
  const { jobs, failures } = dataOf(current.task);
  const panels = jobs.filter((job) => job.repetition === current.repetition).map((job) => panelView(job, sought()));
  const [previous, next] = [neighbour(-1), neighbour(1)];
  const around = make("nav", "around", link("", "", "All tasks"), previous && link(previous, "", "Previous"), next && link(next, "", "Next"));
  page.replaceChildren(make("div", "",
    make("div", "title", Object.assign(make("h2", "", current.task), { tabIndex: -1 }), around),
    make("div", "tools", repetitionsView(jobs), stepFilterView()),
    make("div", "panels", panels),
    failures.length && failuresView(failures)));
  filterSteps();
  const panel = panels.find((each) => each.dataset.job === chosen);
  panel?.classList.add("chosen");
  return panel;
}

function route() {
  // Unlike decodeURIComponent, this does not throw on a mistyped link.
  const name = new URLSearchParams(`name=${location.hash.slice(1).replaceAll("+", "%2B")}`).get("name");
  const [left, task] = [current.task, name.split("--")[0]];
  const known = rows.has(task);
  [overview.hidden, page.hidden] = [known, !known];
  document.title = `${known ? `${task} · ` : ""}${document.body.dataset.suite}: job by job`;
  if (!known) {
    current = { task: null, repetition: null };
    page.replaceChildren();
    return rows.get(left)?.querySelector("a").focus();
  }
  const job = dataOf(task).jobs.find((each) => each.id === name);
  current = { task, repetition: job?.repetition ?? tellingRepetition(task) };
  const panel = showTask(job?.id);
  page.querySelector("h2").focus();
  scrollTo(0, 0);
  if (job && job.arm !== arms[0]) panel.firstChild.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function moveTask(step) {
  const task = neighbour(step);
  if (!task) return;
  if (current.task) location.hash = task;
  else rows.get(task).querySelector("a").focus();
}

function moveRepetition(step) {
  const job = current.task && dataOf(current.task).jobs.find((each) => each.repetition === current.repetition + step);
  if (job) location.hash = job.id;
}

const KEYS = {
  "/": () => search.select(),
  j: () => moveTask(1),
  k: () => moveTask(-1),
  "]": () => moveRepetition(1),
  "[": () => moveRepetition(-1),
  Escape: () => (location.hash = ""),
};
const SEARCH_KEYS = { Enter: () => (current.task ? page.querySelector("mark")?.scrollIntoView({ block: "center" }) : moveTask(1)), Escape: () => search.blur() };

addEventListener("keydown", (event) => {
  const action = (event.target === search ? SEARCH_KEYS : KEYS)[event.key];
  const shortcut = event.metaKey || (event.ctrlKey && !event.altKey);
  if (!action || shortcut || (event.target.tagName === "SELECT" && event.key !== "Escape")) return;
  event.preventDefault();
  action();
});
addEventListener("hashchange", route);
filter.onchange = stratum.onchange = applyFilters;
search.oninput = () => {
  applyFilters();
  if (current.task) showTask();
};
applyFilters();
route();
