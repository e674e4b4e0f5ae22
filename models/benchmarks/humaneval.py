"""CodeGRAG's comparison of prompts on HumanEval-X (Zheng et al. 2023, after Chen et al. 2021; Apache-2.0).

The retrieval pool is MBXP's training split. The backbone decodes greedily, without the RETROcode layers.
"""

import argparse
import gzip
import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from models.data import mbxp
from models.data.prompts import create_untrained_layers
from models.executables import map_in_parallel, run_retrograph, run_tool, write_json_lines
from models.paths import create_default_work_directory

EXTENSIONS = {"python": "py", "cpp": "cpp"}
DESCRIPTION_PATTERNS = {"python": r"""(?:\"\"\"|''')(.*?)(?:\"\"\"|''')""", "cpp": r"/\*(.*?)\*/"}
MAX_LINES = 14
RUN_CPU_SECONDS, COMPILE_CPU_SECONDS = 3, 60
MAX_MEMORY_BYTES, MAX_FILE_BYTES = 2 << 30, 256 << 20
Problem = dict[str, str]


@dataclass(frozen=True)
class Condition:
    name: str
    # How the retrieved function appears in the prompt: "nothing", "code", "meta" or "soft".
    context_format: str
    uses_adapter: bool = False
    is_cross_language: bool = False


CONDITIONS = [
    Condition("nothing", "nothing"),
    Condition("code block", "code"),
    Condition("meta-graph", "meta"),
    Condition("other-language meta-graph", "meta", is_cross_language=True),
    Condition("LoRA alone", "nothing", uses_adapter=True),
    Condition("soft prompt", "soft", uses_adapter=True),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="directory that contains humaneval-x/ and mbxp/")
    parser.add_argument(
        "--work", type=Path, default=create_default_work_directory(), help="directory for cached results"
    )
    names = [condition.name for condition in CONDITIONS]
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="conditions to run")
    arguments = parser.parse_args()
    experiment = Experiment(arguments.data, arguments.work)
    conditions = [condition for condition in CONDITIONS if condition.name in arguments.only]
    jobs = [(condition, language) for condition in conditions for language in EXTENSIONS]
    print("\n".join(map_in_parallel(lambda job: experiment.evaluate(*job), jobs)))


class Experiment:
    def __init__(self, data_directory: Path, work_directory: Path):
        self.data_directory, self.results_directory = data_directory, work_directory.resolve() / "humaneval"
        self.pool_project, self.empty_project = (
            work_directory / "projects" / "mbxp-pool",
            self.results_directory / "empty",
        )
        self.untrained_layers = create_untrained_layers(work_directory)
        self.header_path = self.results_directory / "all.h"
        mbxp.write_project(data_directory, mbxp.POOL_IDS, self.pool_project)
        self.empty_project.mkdir(parents=True, exist_ok=True)
        if not self.header_path.with_suffix(".h.gch").exists():
            self.header_path.write_text("#include <bits/stdc++.h>\n")
            subprocess.run(["g++", "-w", "-x", "c++-header", self.header_path], check=True)

    def evaluate(self, condition: Condition, language: str) -> str:
        cache_path = self.results_directory / f"{condition.name.replace(' ', '-')}-{language}.json"
        if not cache_path.exists():
            answers = self.generate_answers(condition, language, cache_path.with_suffix(".tasks"))
            cache_path.write_text(json.dumps(answers))
        answers = json.loads(cache_path.read_text())
        passed_count = sum(answer["passed"] for answer in answers)
        log_likelihood, token_count = map(sum, zip(*(answer["likelihood"] for answer in answers), strict=True))
        pass_rate = f"pass@1 {100 * passed_count / len(answers):.1f} ({passed_count} of {len(answers)})"
        perplexity = math.exp(-log_likelihood / token_count)
        return f"{condition.name:26}{language:8}{pass_rate}, perplexity of the references {perplexity:.3f}"

    def generate_answers(self, condition: Condition, language: str, tasks_path: Path) -> list[dict[str, Any]]:
        problems = read_problems(self.data_directory, language)
        (pool_language,) = (name for name in EXTENSIONS if (name != language) == condition.is_cross_language)
        paths = self.retrieve_files(problems, language, pool_language)
        tasks = [
            create_task(problem, language, condition.context_format, path)
            for problem, path in zip(problems, paths, strict=True)
        ]
        write_json_lines(tasks_path, tasks)
        options = ["--tasks", tasks_path, "--lines", MAX_LINES, "--likelihood", "--without", "layers"]
        settings = {} if condition.uses_adapter else {"layers": self.untrained_layers}
        output = run_tool("lab", "solve", self.empty_project, *options, **settings)
        answers: list[dict[str, Any]] = json.loads(output)["answers"]
        for problem, task, answer in zip(problems, tasks, answers, strict=True):
            program = f"{task['before']}{answer['text']}\n{task['after']}\n{problem['test']}\n"
            answer["passed"] = self.run_program(program, language)
        return answers

    def retrieve_files(self, problems: list[Problem], language: str, pool_language: str) -> list[str]:
        """Returns the pool's best match for each problem's description."""
        descriptions = [
            (re.findall(DESCRIPTION_PATTERNS[language], problem["prompt"], re.DOTALL) or [problem["prompt"]])[-1]
            for problem in problems
        ]
        options = ["--project", self.pool_project, "--language", pool_language, "--limit", 1, "--json", "--"]
        output = run_retrograph("search", *options, *descriptions, layers=self.untrained_layers)
        return [json.loads(line)[0]["path"] for line in output.splitlines()]

    def run_program(self, source: str, language: str) -> bool:
        """Returns whether `source` compiles and exits with status 0."""
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, f"program.{EXTENSIONS[language]}")
            path.write_text(source, "utf-8")
            if language == "python":
                return run_with_limits([sys.executable, "-I", path], directory, RUN_CPU_SECONDS)
            compile_command = ["g++", "-w", "-Wfatal-errors", "-include", self.header_path, path, "-o", "program"]
            if not run_with_limits(compile_command, directory, COMPILE_CPU_SECONDS):
                return False
            return run_with_limits(["./program"], directory, RUN_CPU_SECONDS)


def read_problems(data_directory: Path, language: str) -> list[Problem]:
    with gzip.open(data_directory / "humaneval-x" / f"humaneval_{language}.jsonl.gz", "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file if line.strip()]


def create_task(problem: Problem, language: str, context_format: str, context_path: str) -> dict[str, Any]:
    reference = problem["canonical_solution"].strip()
    return {
        "path": f"solution.{EXTENSIONS[language]}",
        "before": problem["prompt"].rstrip() + "\n    ",
        "wanted": reference.removesuffix("}").rstrip() if language == "cpp" else reference,
        "after": "}\n" if language == "cpp" else "",
        "given": "nothing" if context_format == "nothing" else {context_format: context_path},
    }


def run_with_limits(command: list[Any], directory: str, cpu_seconds: int) -> bool:
    """Runs `command` in `directory` with limits on time, memory and file size. Returns whether it exits with 0."""
    limits = ["prlimit", f"--cpu={cpu_seconds}", f"--as={MAX_MEMORY_BYTES}", f"--fsize={MAX_FILE_BYTES}", "--core=0"]
    streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    environment = {"PATH": os.environ["PATH"], "HOME": directory, "TMPDIR": directory}
    with subprocess.Popen(limits + command, cwd=directory, env=environment, start_new_session=True, **streams) as child:
        try:
            return child.wait(timeout=4 * cpu_seconds) == 0
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            return False


if __name__ == "__main__":
    main()
