"""Doing one check on many tasks, several at a time."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from twoarm.job.spec import TaskSpec
from twoarm.runner.executor import Executor, Result
from twoarm.runner.listener import Listener


@dataclass(frozen=True)
class EachTask:
    executor: Executor
    jobs: int
    listener: Listener

    def ask(
        self, noun: str, tasks: Mapping[str, TaskSpec], work: Callable[..., Result], *arguments: object
    ) -> dict[str, Result]:
        """`work` takes a site, a task and the `arguments`. Tasks that differ only in their prompts get one answer."""

        def answer_for(task: TaskSpec) -> Result:
            return next(iter(self.executor.on_every_node(work, task, *arguments).values()))

        keys = {name: replace(task, prompts=()) for name, task in tasks.items()}
        distinct, answers, pool = dict.fromkeys(keys.values()), {}, ThreadPoolExecutor(self.jobs)
        try:
            for done, (key, answer) in enumerate(zip(distinct, pool.map(answer_for, distinct), strict=True), 1):
                answers[key] = answer
                self.listener.progress(noun, done, len(distinct))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return {name: answers[key] for name, key in keys.items()}
