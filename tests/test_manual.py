"""The manual's examples work, and its links lead somewhere. A block whose first line is `# name.ext` is that file."""

import importlib
import json
import pkgutil
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest
import yaml

import a3c
from a3c import console
from a3c.algos.a3c import A3C
from a3c.config.flags import given_settings
from a3c.envs.factory import Task
from a3c.system.signals import STOP_SIGNALS
from a3c.training.request import Request
from tests.helpers import ROOT, built, environment, settings_of, summary, train_briefly

PAGES = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    *(f"docs/{path.name}" for path in sorted((ROOT / "docs").glob("*.md"))),
]
GETTING_STARTED = "docs/getting_started.md"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
BUDGET_DIVISOR = 100


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return [body for kind, body in BLOCK.findall(text_of(page)) if kind == language]


def file_name(block):
    match = re.match(r"# (\w+\.\w+)\n", block)
    return match and match[1]


def commands_in(script):
    """The module and the arguments of each `python -m a3c.X` line, up to any comment, pipe or redirection."""
    for line in script.replace("\\\n", " ").splitlines():
        if match := re.match(r"(?:docker run .* )?python -m (a3c\.\w+)([^|>]*)", line):
            yield match[1], shlex.split(match[2], comments=True)


def commands_of(page):
    inline = re.findall(r"`(python -m a3c\.[^`]+)`", BLOCK.sub("", text_of(page)))
    return commands_in("\n".join([*blocks(page, "sh"), *(each.replace("\n", " ") for each in inline)]))


def anchors_of(path):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", path.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def in_this_process(monkeypatch):
    """Lets the commands and `a3c.train` run here, on small budgets. Gives a function that runs a command."""
    monkeypatch.setattr(console, "_reserve_standard_output", lambda: None)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.syspath_prepend(Path.cwd())
    train = a3c.train
    small = {"workers": 0, "eval_episodes": 2}

    def train_less(env, *, steps, **flags):
        return train(env, **flags | small, steps=steps // BUDGET_DIVISOR)

    def run(module, words):
        if module == "a3c.main":
            words = [str(int(word[:-1]) * 1000 // BUDGET_DIVISOR) if re.fullmatch(r"\d+k", word) else word
                     for word in words]  # fmt: skip
            words += ["--hyperparams", *(f"{name}:{value}" for name, value in small.items())]
        elif module == "a3c.play":
            words = [*words, "-n", "5"]
        monkeypatch.setattr(sys, "argv", [module, *words])
        importlib.import_module(module).main()

    monkeypatch.setitem(vars(a3c), "train", train_less)
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler or signal.SIG_DFL)
    sys.modules.pop("my_envs", None)
    gymnasium.registry.pop("Corridor-v0", None)


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_and_anchor_resolves(page):
    prose = BLOCK.sub("", text_of(page))
    for link in re.findall(r"\]\(([^)]+)\)", prose) + re.findall(r'src="([^"]+)"', prose):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = (ROOT / page).parent / name if name else ROOT / page
            assert target.exists(), link
            assert not anchor or anchor in anchors_of(target), link


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"]({page})" not in text_of("README.md")] == []


@pytest.mark.parametrize("page", PAGES)
def test_every_command_line_parses(page, in_this_process):
    for module, words in commands_of(page):
        if "--help" in words or {"reinforce", "pooled"} & set(words):  # those two exist only in the copy, below
            continue
        arguments = importlib.import_module(module + ".__main__" * (module == "a3c.runs"))._parser().parse(words)
        if module in ("a3c.main", "a3c.tune", "a3c.play", "a3c.export"):
            vars(arguments).pop("env", None)
            given_settings(arguments)


@pytest.mark.parametrize("page", PAGES)
def test_every_settings_file_resolves(page):
    for block in filter(file_name, blocks(page, "yaml")):
        Path(file_name(block)).write_text(block)
        settings_of(Request.of({}, {}, file_name(block), None))


@pytest.mark.slow
def test_getting_started_can_be_followed_from_top_to_bottom(in_this_process):
    for language, block in BLOCK.findall(text_of(GETTING_STARTED)):
        if name := file_name(block):
            Path(name).write_text(block)
            importlib.invalidate_caches()
        elif language == "python":
            exec(block, {})
        else:
            for module, words in commands_in(block):
                in_this_process(module, words)
    assert all(Path(name).stat().st_size for name in ("pole.gif", "training.png", "evaluation.png"))
    assert json.loads(Path("logs/pole/events.jsonl").read_text().splitlines()[-1])["steps"] >= 3000
    assert Path("modeldata/corridor/best.pt").exists()


def test_the_other_python_examples_run(in_this_process):
    train_briefly(run="pole")
    for page in PAGES:
        for block in () if page in (GETTING_STARTED, "CONTRIBUTING.md") else blocks(page, "python"):
            exec(block, {})


def test_load_allows_what_the_manual_says(in_this_process):
    train_briefly(run="pole")
    (words,) = [words for _, words in commands_of("docs/reliability.md") if "--load" in words]
    in_this_process("a3c.main", [*words, "--dry-run"])
    for change in (["--net-arch", "16"], ["--algo", "gail"]):
        with pytest.raises(a3c.UsageError, match="does not fit"):
            in_this_process("a3c.main", [*words, *change, "--dry-run"])


def test_every_public_name_exists():
    _, _, spaces, policy = built("CartPole-v1")
    instances = {"Algorithm": A3C(None, policy, None), "Policy": policy, "task": Task(spaces, "an environment")}
    for owners, names in re.findall(r"^\| (`.*?) \| (.*) \|$", text_of("docs/public.md"), re.MULTILINE):
        for path in re.findall(r"`([\w.]+)`", owners):
            owner = instances.get(path.rpartition(".")[2]) or (path != "settings" and pkgutil.resolve_name(path))
            for name in re.findall(r"`(\w+)[`(]", names.partition("Its `distribution`")[0]):
                assert hasattr(owner, name) or name in owner.__annotations__, (path, name)


def test_the_citation_has_this_version():
    assert yaml.safe_load(text_of("CITATION.cff"))["version"] == a3c.__version__


def insert_before(path, marker, addition):
    before, found, after = Path(path).read_text().rpartition(marker)
    assert found, f"{path} has no {marker!r}"
    Path(path).write_text(before + addition + found + after)


def train_with_the_copy(words, *changes):
    line = [sys.executable, "-m", "a3c.main", *words, *changes, "--json"]
    variables = environment(PYTHONPATH=str(Path.cwd()))
    return summary(subprocess.run(line, env=variables, capture_output=True, text=True, timeout=200))


@pytest.fixture
def copy_of_the_package():
    for name in ("a3c", "settings"):
        shutil.copytree(ROOT / name, name)


@pytest.mark.slow
def test_the_contributed_algorithm_learns(copy_of_the_package):
    Path("a3c/algos/reinforce.py").write_text(blocks("CONTRIBUTING.md", "python")[0])
    insert_before("a3c/config/algorithms.py", "}\n# fmt: on", blocks("CONTRIBUTING.md", "text")[0])
    Path("settings/reinforce.yml").write_text(blocks("CONTRIBUTING.md", "yaml")[0])
    (words,) = [words for _, words in commands_of("CONTRIBUTING.md") if "reinforce" in words]
    result = train_with_the_copy(words, "-n", "20k", "--num-steps", "100", "--envs-per-worker", "8")
    assert result["best_score"] > 60  # random play scores about 22


@pytest.mark.slow
def test_the_contributed_encoder_trains(copy_of_the_package):
    insert_before("a3c/nets/encoders.py", "class Encoders(", blocks("CONTRIBUTING.md", "python")[1])
    insert_before("a3c/config/presets.py", "}", blocks("CONTRIBUTING.md", "text")[1])
    with Path("settings/atari.yml").open("a") as file:
        file.write(blocks("CONTRIBUTING.md", "yaml")[1])
    (words,) = [words for _, words in commands_of("CONTRIBUTING.md") if "pooled" in words]
    small = ["-n", "32", "--envs-per-worker", "1", "--eval-episodes", "1", "--max-episode-length", "20"]
    result = train_with_the_copy(words, *small)
    assert result["skipped_updates"] == 0
    assert b"encoders.0.convolution.weight" in Path(result["last"]).read_bytes()
