const byId = (id) => document.getElementById(id);
const [search, filter, stratum, overview, page] = ["search", "filter", "stratum", "overview", "task"].map(byId);
const grid = byId("grid").tBodies[0];
const rows = new Map([...grid.rows].map((row) => [row.dataset.task, row]));
const MAX_LINKS = 8;
const arms = [...document.querySelectorAll("#grid .arm")].map((cell) => cell.textContent);
const parsed = new Map();
const STEP_FILTERS = { "": "All steps", says: "Messages", runs: "Commands", reads: "Reads", edits: "Edits", skill: "Skills", tool: "Other tools" };
// The controls whose values are kept in the address, by their names there.
const KEPT = { q: search, show: filter, stratum };
let current = { task: null, repetition: null };
let stepFilter = "";
let applied = null;

function dataOf(task) {
  if (!parsed.has(task)) parsed.set(task, JSON.parse(byId(`jobs of ${task}`).content.textContent));
  return parsed.get(task);
}

function sought() {
  return search.value.trim();
}

// A name matches by its task, or by its whole id once the search has the "--" that only a job's id has.
function isNamed(name) {
  return searchPattern(sought()).test(sought().includes("--") ? name : name.split("--")[0]);
}

function matches(job) {
  const pattern = searchPattern(sought());
  return isNamed(job.id) || textsOf(job).some((text) => pattern.test(text));
}

function listed() {
  return [...grid.rows].filter((row) => !row.hidden).map((row) => row.dataset.task);
}

// Tasks that the search names come first, and those whose texts hold it after them.
function applyFilters() {
  const wanted = JSON.stringify([sought(), filter.value, stratum.value]);
  if (wanted === applied) return;
  applied = wanted;
  const [named, others] = [[], []];
  for (const [task, row] of rows) {
    const marks = [...row.querySelectorAll(".mark")];
    const idOf = (mark) => mark.getAttribute("href").slice(1);
    const hits = isNamed(task) ? null : new Set(dataOf(task).jobs.filter(matches).map((job) => job.id));
    const passes = !filter.value || row.dataset.filters.split(" ").includes(filter.value);
    row.hidden = !(passes && [row.dataset.stratum, ""].includes(stratum.value) && hits?.size !== 0);
    for (const mark of marks) mark.classList.toggle("faint", Boolean(hits && !hits.has(idOf(mark))));
    (marks.some((mark) => isNamed(idOf(mark))) ? named : others).push(row);
  }
  const order = [...named, ...others];
  if (order.some((row, at) => row !== grid.rows[at])) for (const row of order) grid.append(row);
  const count = listed().length;
  byId("count").value = count === rows.size ? "" : count ? `${count} of ${rows.size} tasks` : "No task matches.";
}

// The repetition to open with: one that the search finds, and that shows what the filter or the task's row does.
function tellingRepetition(task) {
  const { jobs, filters } = dataOf(task);
  const leaning = rows.get(task).dataset.filters.split(" ").filter((name) => ["worse", "better"].includes(name));
  const passing = (name) => (job) => filters[job.repetition].includes(name);
  const wishes = [filter.value, ...leaning, "differs", "failed"].map(passing);
  wishes.splice(1, 0, matches);
  const narrowed = (kept, wish) => (kept.some(wish) ? kept.filter(wish) : kept);
  return wishes.reduce(narrowed, jobs)[0].repetition;
}

function neighbour(step) {
  const tasks = listed();
  const from = current.task ?? document.activeElement.closest("tr")?.dataset.task;
  return tasks.includes(from) ? tasks[tasks.indexOf(from) + step] : tasks[0];
}

function repetitionsView(jobs) {
  const shown = jobs.filter((job) => job.result !== "not run" || job.repetition === current.repetition);
  const numbers = [...new Set(shown.map((job) => job.repetition))];
  return make("nav", "repetitions", numbers.map((number) => {
    const block = jobs.filter((job) => job.repetition === number);
    const target = block.find((job) => job.accepted === false) ?? block[0];
    const tab = link(target.id, "", `Repetition ${number}`, block.map((job) => make("i", `mark ${stateOf(job)}`)));
    if (number === current.repetition) tab.setAttribute("aria-current", "true");
    return tab;
  }));
}

// On a task's page: the jobs of this task that the search finds, and the other tasks.
function matchesView(jobs) {
  const links = (names) => names.slice(0, MAX_LINKS).map((name) => link(name, "", name));
  const here = jobs.filter(matches).map((job) => job.id);
  const others = listed().filter((task) => task !== current.task);
  const elsewhere = others.length > MAX_LINKS && link("", "", `and ${others.length - MAX_LINKS} more`);
  return make("div", "matches",
    make("p", "", here.length ? "Matches in this task:" : "Nothing in this task matches.", links(here)),
    make("p", "", others.length ? "Other tasks that match:" : "No other task matches.", links(others), elsewhere));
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
    rows.get(current.task).querySelector("em") && make("p", "warning", "This task was withdrawn from the trial."),
    sought() && matchesView(jobs),
    make("div", "tools", repetitionsView(jobs), stepFilterView()),
    make("div", "panels", panels),
    failures.length && failuresView(failures)));
  filterSteps();
  panels.find((each) => each.dataset.job === chosen)?.classList.add("chosen");
  page.querySelector("[aria-current]").scrollIntoView({ block: "nearest", inline: "center" });
}

function route() {
  const query = new URLSearchParams(location.search);
  for (const [name, control] of Object.entries(KEPT)) {
    control.value = query.get(name) ?? "";
    if (control.selectedIndex < 0) control.value = "";
  }
  applyFilters();
  // Unlike decodeURIComponent, this does not throw on a mistyped link.
  const name = new URLSearchParams(`name=${location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)}`).get("name");
  const [left, task] = [current.task, name.split("--")[0]];
  const job = rows.has(task) ? dataOf(task).jobs.find((each) => each.id === name) : undefined;
  const known = rows.has(name) || Boolean(job);
  Object.assign(byId("wrong-link"), { hidden: known || !name, textContent: `This page has no task or job “${name}”.` });
  [overview.hidden, page.hidden] = [known, !known];
  document.title = `${known ? `${task} · ` : ""}${document.body.dataset.suite}: job by job`;
  if (!known) {
    current = { task: null, repetition: null };
    page.replaceChildren();
    return name ? scrollTo(0, 0) : rows.get(left)?.querySelector("a").focus();
  }
  current = { task, repetition: job?.repetition ?? tellingRepetition(task) };
  showTask(job?.id);
  page.querySelector("h2").focus();
  scrollTo(0, 0);
}

function refine() {
  const address = new URL(location);
  address.search = new URLSearchParams(Object.entries(KEPT).map(([name, { value }]) => [name, value]).filter(([, value]) => value));
  history.replaceState(null, "", address);
  applyFilters();
  if (!current.task) return;
  const hits = dataOf(current.task).jobs.filter(matches);
  if (hits.length && !hits.some((job) => job.repetition === current.repetition)) current.repetition = hits[0].repetition;
  showTask();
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
filter.onchange = stratum.onchange = search.oninput = refine;
route();
