# One trial, of 20 tasks. `twoarm register main` seals it before the first job runs.
schema: economics-suite/v1
id: main
version: 1 # once a job has run, any change to the plan needs a new version
kind: live

# The command harness runs any program, with the prompt on standard input and the workspace as its current folder.
# For a real agent, write `harness: claude-code` or `harness: codex`, and a `model` in place of `command`.
harness: command
command: [python3, ../agent.py] # an item that starts with ./ or ../ is a file of the study, sealed with it

control: baseline
treatment: localised

# Every dollar here is nominal: nobody is billed. The agent reports $0.01 for each run of the visible tests, and stays
# below this cap, which gives it 49 runs.
max_budget_usd_per_session: 0.5
session_timeout_s: 60

registration:
  # Tasks by the kind of bug. The run order interleaves the strata, so a trial that stops early is still balanced.
  strata:
    - id: conditions # a wrong comparison, or wrong or missing logic
      tasks: [booking-overlap, bracket-balance, free-shipping, leap-year, log-filter, password-rules, quiet-hours]
    - id: arithmetic # a wrong operator, constant or bound
      tasks: [card-checksum, duration-text, even-median, moving-average, page-count, retry-delay, split-bill]
    - id: names # a wrong variable, function or order of arguments
      tasks: [bounding-box, file-extension, flatten-tags, merge-ranges, percent-change, settings-layers]

  # Only the primary outcome gets a verdict. The others get a difference and an interval.
  outcomes:
    - {id: acceptance, role: primary}
    - {id: spend, role: secondary, scale: total_ratio} # the bill
    - {id: cost_per_accepted, role: secondary}
    - {id: wall_time, role: secondary}

  # A job is accepted when all of these pass. An edit that only satisfies the visible tests is not enough.
  acceptance:
    gates: [acceptance_tests, tests_kept]

  # The question is about these twenty bugs, which were written for the demo and stand for no others.
  analysis: {test: score, alpha: 0.05, about: these_tasks}

  # Adopt what is better, or cheaper and no more than 10 points worse. A saving under 20% is not worth a change.
  decision: {margin: 0.1, saving: 0.2}

  # The gain that the trial must be able to detect: 10 points of acceptance.
  mde: {effect: 0.1}

  # Fixes the order of the jobs. Choose it once, before any result is known.
  run_order: {seed: 20270101}

  # `twoarm power main` gives this size a chance of 94% to decide rightly.
  stopping:
    repetitions: 12
    budget_ceiling_usd: 250 # no job starts once this is spent; all 480 jobs at their cap would cost $240
    interim_analysis: {looks: 4} # after each 120 jobs it stops if it can decide, and otherwise stays blinded
