"""Converts MBXP (Athiwaratkun et al. 2022, on the problems of Austin et al. 2021; CC BY 4.0) into a project."""

import json
import re
from collections.abc import Container
from pathlib import Path

FILES_BY_EXTENSION = {"py": "mbpp_release_v1.jsonl", "cpp": "mbcpp_release_v1.2.jsonl"}
TEST_IDS = range(11, 511)
VALIDATION_IDS = range(511, 571)
# The training split, which is also the retrieval pool. Only the GNN expert holds out VALIDATION_IDS.
POOL_IDS = [*range(1, 11), *range(511, 975)]


def write_project(data_directory: Path, problem_ids: Container[int], output_directory: Path) -> dict[str, str]:
    """Writes each solution as ID.py or ID.cpp. Returns the name of its entry point, by file name."""
    output_directory.mkdir(parents=True, exist_ok=True)
    entry_points = {}
    for extension, file_name in FILES_BY_EXTENSION.items():
        for problem in map(json.loads, (data_directory / "mbxp" / file_name).read_text("utf-8").splitlines()):
            problem_id = int(problem["task_id"].split("/")[1])
            if problem_id in problem_ids and problem["canonical_solution"]:
                path = output_directory / f"{problem_id}.{extension}"
                if not path.exists():
                    path.write_text(format_solution(problem, extension), "utf-8")
                entry_points[path.name] = problem["entry_point"]
    return entry_points


def get_problem_id(file_name: str) -> int:
    return int(Path(file_name).stem)


def format_solution(problem: dict[str, str], extension: str) -> str:
    """Returns the solution with the description as its comment or docstring, omitting the usage examples."""
    prompt, description = problem["prompt"], " ".join(problem["description"].split())
    body = re.sub(r"\A\s*\n", "", problem["canonical_solution"])
    if extension == "cpp":
        return f"// {description}\n{prompt[prompt.rindex('*/') + 2 :].strip()}\n{body}\n"
    header = prompt[: prompt.index('"""')].lstrip()
    return f'{header}"""{description}"""\n{body}\n'
