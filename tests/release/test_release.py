"""Programs written against the release d91644e keep working, and what they stored still opens."""

import json
import pickle
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import tiling
from app.cli.main import app
from tests.release import surface
from tests.release.record import FEEDS, HEADER

V1 = Path(__file__).with_name("v1")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def recorded(name):
    return json.loads((V1 / f"{name}.json").read_text())


def opened(name):
    return pickle.loads((V1 / "pickles" / f"{name}.pickle").read_bytes())


RESULTS = recorded("results")


def assert_takes_the_same_calls(old, new):
    places = [name for name, kind, _ in old if kind in POSITIONAL]
    assert [name for name, kind, _ in new if kind in POSITIONAL][: len(places)] == places
    before, now = (
        {name: default for name, kind, default in side if "VAR" not in kind} for side in (old, new)
    )
    assert set(before) <= set(now)
    for name, default in now.items():
        if name not in before:
            assert default is not None, f"{name} is new, so it needs a default"
        elif before[name] is not None:
            assert default == before[name], name


@pytest.mark.parametrize(("path", "old"), recorded("exports").items(), ids=list(recorded("exports")))
def test_an_exported_name_keeps_its_places_and_its_signature(path, old):
    module, name = path.split(":")
    value = getattr(import_module(module), name)
    assert name in import_module(module).__all__
    if old["module"]:
        assert getattr(import_module(old["module"]), name) is value
    new = surface.describe(value)
    assert_takes_the_same_calls(old["parameters"], new["parameters"])
    for member, parameters in old["members"].items():
        assert_takes_the_same_calls(parameters, new["members"][member])


@pytest.mark.parametrize("part", [surface.commands, surface.routes])
def test_commands_and_routes_lose_nothing(part):
    now = part()
    lost = {name: set(words) - set(now[name]) for name, words in recorded(part.__name__).items()}
    assert not any(lost.values()), lost


@pytest.mark.parametrize("name", [name for name in RESULTS if name.startswith("plan_")])
def test_a_pickled_plan_opens(name):
    plan, old = opened(name), RESULTS[name]
    new = json.loads(json.dumps(plan.to_dict()))
    assert surface.key_paths(old) - {"partition.unit"} <= surface.key_paths(new)
    assert old["attrs"].items() <= new["attrs"].items()
    kept = ["op", "strategy", "platform", "inputs", "outputs", "ok"]
    if plan.op in ("real", "custom") or "own_struct" in name:
        kept += ["block_dim", "tiling_key", "fields", "tiling_data", "partition", "coverage", "findings"]
    assert {key: new[key] for key in kept} == {key: old[key] for key in kept}
    if name.endswith("_pinned"):
        assert (plan.buffering, plan.block_dim <= 2) == (old["buffering"], True)
    assert tiling.simulate(plan).ok == old["ok"]


@pytest.mark.parametrize("name", [name for name in RESULTS if "plan" not in name])
def test_a_pickled_result_opens_whole(name):
    new = json.loads(json.dumps(opened(name).to_dict()))
    assert {key: new[key] for key in RESULTS[name]} == RESULTS[name]


def test_a_pickled_report_still_locates():
    assert tiling.locate(opened("report"), 5).to_dict() == {"index": 5, "core": 0, "loop": 0, "offset": 5}


def test_a_pickled_model_plan_opens_and_runs():
    model, old = opened("model_plan"), RESULTS["model_plan"]
    new = model.to_dict()
    assert surface.key_paths(old) - {"kernels.plan.partition.unit"} <= surface.key_paths(new)
    for key in ("dims", "inputs", "outputs", "skipped", "views", "folded"):
        assert new[key] == old[key]
    assert [kernel.nodes for kernel in model.kernels] == [kernel["nodes"] for kernel in old["kernels"]]
    assert model.constant("twice").tolist() == list(range(2, 17, 2))
    run = tiling.simulate_model(model, FEEDS)
    np.testing.assert_allclose(run.outputs[0], opened("model_simulation").outputs[0], rtol=1e-5)


def test_pickled_case_plans_open():
    cases, old = opened("case_plans"), RESULTS["case_plans"]
    assert surface.key_paths(old) <= surface.key_paths(cases.to_dict())
    assert cases.totals == old["totals"]
    assert [row.skipped for row in cases.rows] == [row["skipped"] for row in old["rows"]]


def test_a_pickled_struct_and_error_open():
    assert opened("struct") == tiling.Struct.parse(HEADER)
    assert str(opened("error")) == str(tiling.TilingError("shape", "is wrong"))


@pytest.mark.parametrize(("name", "numbers"), recorded("drawn").items(), ids=list(recorded("drawn")))
def test_a_seed_draws_the_same_numbers(name, numbers):
    drawn = tiling.simulate(opened(f"plan_{name}")).outputs[-1]
    assert drawn.reshape(-1)[::997].astype(float).tolist() == numbers


def test_a_generated_folder_can_be_generated_into(tmp_path):
    folder = shutil.copytree(V1 / "generated", tmp_path / "out")
    done = CliRunner().invoke(app, ["generate", "relu", "--shape", "77", "--dtype", "f16", "-o", str(folder)])
    assert done.exit_code == 0, done.output
    manifest = json.loads((folder / "manifest.json").read_text())
    old = json.loads((V1 / "generated" / "manifest.json").read_text())
    assert surface.key_paths(old) <= surface.key_paths(manifest)
