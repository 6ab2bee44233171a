# What the suites of this study share: the ways to set the agent up, and the checks on its work.
schema: economics-methodology/v1
version: 1
title: Fault localisation for a program-repair agent, at nominal costs
question: Does an AGENTS.md that asks for fault localisation make the agent fix more bugs, or as many for less?

variants:
  # The control: each task's fixture as it is.
  - id: baseline
    title: No AGENTS.md

  # The treatment differs in one thing only.
  - id: localised
    title: AGENTS.md asks for fault localisation
    # This folder is laid over the workspace. The path starts at the study's root.
    files: arms/localised
    # A transcript that matches shows that the agent used the treatment. This is reported, and decides nothing.
    uptake: 'Following AGENTS\.md'

# The gates that a suite may register. These three are built in; one of your own is {id: lint, command: "ruff check ."}.
success:
  - id: visible_tests # the task's verify command passes on what the agent left
  - id: acceptance_tests # it passes with the hidden tests laid in
  - id: tests_kept # the agent deleted no test file

publication:
  # A registration with fewer repetitions is refused.
  min_repetitions: 3
