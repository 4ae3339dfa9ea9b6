"""Every --json output against its published schema, which here may lack no key of the output."""

import json
import runpy
import shutil
import sqlite3
import tarfile

import jsonschema
import pytest
from conftest import SOURCE

GENERATOR = runpy.run_path(str(SOURCE / "tools/json_schemas.py"))


def closed(schema):
    return dict(schema, additionalProperties=False) if "required" in schema else schema


def validator_for(command):
    text = (SOURCE / f"docs/schemas/{command}.schema.json").read_text()
    return jsonschema.Draft202012Validator(json.loads(text, object_hook=closed))


def check(here, command, *arguments):
    outcome = here.memtally(command, "--json", *arguments, status=None)
    assert outcome.returncode != 2, outcome.stderr
    validator_for(command).validate(json.loads(outcome.stdout))
    return json.loads(outcome.stdout)


def check_readers(here, path):
    check(here, "report", "--top", "2", path)
    check(here, "leaks", "--top", "2", path)
    check(here, "fit", "--card", "24GiB", path)


@pytest.mark.parametrize("command", GENERATOR["OUTPUTS"])
def test_the_published_schemas_are_valid_and_up_to_date(command):
    text = (SOURCE / f"docs/schemas/{command}.schema.json").read_text()
    assert text == GENERATOR["schema_text"](command), "run tools/json_schemas.py"
    jsonschema.Draft202012Validator.check_schema(json.loads(text))


def test_each_command_with_json_has_a_schema(here):
    commands = [line.split()[0] for line in here.memtally("--help").stdout.split("Subcommands:")[1].split("\n\n")[0]
                .splitlines() if line[:3].strip()]
    with_json = {each for each in commands if "  --json" in here.memtally(each, "--help").stdout}
    assert with_json == set(GENERATOR["OUTPUTS"])


def test_kept_recordings(here):
    for folder in ("examples", "tests/formats"):
        shutil.copytree(SOURCE / folder, here.folder / folder)
    for path in here.folder.rglob("*.db"):
        check_readers(here, path)
        check(here, "top", "--once", path)
    check_readers(here, SOURCE / "tests/snapshots/refused.pickle")
    check(here, "report", "--top", "1", "--range", "backward", "examples/train.db")
    check(here, "diff", "--top", "5", "examples/train.db", "examples/train_leak.db")
    check(here, "diff", "examples/spike.db", "examples/out_of_memory.db")
    here.write("known.txt", "nothing_like_it")
    for path in ("examples/train_leak.db", "examples/out_of_memory.db"):
        check(here, "check", "--max-peak=1GiB", "--fits=8GiB", "--no-growth", "--suppressions=known.txt",
              "--baseline=examples/train.db", "--max-increase=1%", path)
    assert check(here, "check", "--no-leftovers", "examples/leak.db")["result"] != "unknown"


def test_roles_and_advice(here):
    with tarfile.open(SOURCE / "tests/accuracy/third.tar.xz") as archive:
        archive.extractall(here.folder, filter="data")
    paths = sorted(here.folder.rglob("mixer*.db"))
    assert paths
    for path in paths:
        check_readers(here, path)


@pytest.mark.parametrize("scenario, flags", [(["planted_waste"], ["--uses"]), (["managed_in_turn"], ["--migrations"]),
                                             (["invalid_frees"], []), (["refused"], ["--capture=direct"])])
def test_rarer_keys(here, scenario, flags):
    check_readers(here, here.record("app.db", *scenario, flags=flags))


def test_stacks_are_named_as_the_views_name_them(here):
    path = here.record("app.db", "pools")
    sites = dict(sqlite3.connect(path).execute("SELECT stack, location FROM sites WHERE layer = 'allocated'"))
    assert {each["id"]: each["location"] for each in check(here, "stacks", path, *sites)["stacks"]} == sites != {}
    assert "it has no stack 99999" in here.memtally("stacks", path, 99999, status=2).stderr
