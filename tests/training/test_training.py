import json

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import load_file, save_file

from keepsight_cli.main import main
from keepsight_training import train as training
from keepsight_training.backbone import standardised
from keepsight_training.dice import Dice
from keepsight_training.export import export
from keepsight_training.losses import measure
from keepsight_training.network import Network
from keepsight_training.objects import read_objects
from keepsight_training.pairs import Pairs, draw_pairs
from keepsight_training.poses import Pose
from tests.support.scenes import backdrop, sprite

pytestmark = pytest.mark.xdist_group("training")
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    torch.set_num_threads(1)
    folder = tmp_path_factory.mktemp("objects")
    (folder / "backgrounds").mkdir()
    cv2.imwrite(str(folder / "backgrounds/plain.png"), backdrop())
    lines = []
    for seed in range(6):
        picture, alpha = backdrop(seed, 140, 120), np.zeros((120, 140), np.uint8)
        cv2.ellipse(alpha, (70, 60), (36, 28), 0, 0, 360, 255, -1)
        picture[alpha > 0] = sprite(seed, 140)[:120][alpha > 0]
        cv2.imwrite(str(folder / f"kind_{seed}.png"), np.dstack([picture, alpha]))
        lines.append(json.dumps({"views": [{"file": f"kind_{seed}.png", "box": [34, 32, 73, 57]}]}))
    (folder / "objects.jsonl").write_text("\n".join(lines))
    return folder


def test_a_pose_is_undone_by_its_inverse():
    torch.manual_seed(0)
    dice = Dice(16, CPU)
    pose, points = Pose.draw(dice).changed(dice, torch.ones(16)), dice.uniform(-0.7, 0.7, 10, 2)
    assert torch.allclose(pose.backward(pose.forward(points)), points, atol=1e-4)


def test_it_overfits_a_few_samples_and_the_export_agrees(data, tmp_path, monkeypatch):
    torch.manual_seed(0)
    objects = read_objects(data, CPU)
    drawn = draw_pairs(objects, 12)
    pairs = Pairs(**{name: values[drawn.presence == 1][:3] for name, values in vars(drawn).items()})
    monkeypatch.setattr(training.Supply, "draw", lambda _: pairs)
    monkeypatch.setattr(training, "_FREEZE_FROM", 0.4)
    plan, network = training.Plan(steps=70, batch=3, rate=1e-3, seed=0), Network()
    for norm in network.modules():
        norm.momentum = 0.3  # so that the running statistics settle in so short a run
    network = training.train(network, objects, plan, tmp_path / "checkpoint.pt", lambda _: None)
    with torch.no_grad():
        assert measure(network, pairs)["iou"] > 0.6
        memory = network.template(standardised(pairs.first.round()), pairs.first_sizes).memory
        expected = network.search(standardised(pairs.search.round()), network.join(memory, memory)).cells.numpy()

    export(network, pairs, tmp_path)
    template, search = (onnxruntime.InferenceSession(tmp_path / f"{name}.onnx") for name in ("template", "search"))
    first, crops = (
        np.pad(crop.round().byte().permute(0, 2, 3, 1).numpy(), [(0, 0)] * 3 + [(0, 1)])
        for crop in (pairs.first, pairs.search)
    )
    for row in range(3):
        memory, _ = template.run(None, {"pixels": first[[row]], "size": pairs.first_sizes[[row]].numpy()})
        cells, _ = search.run(None, {"pixels": crops[[row]], "memory": memory})
        assert np.abs(cells[0] - expected[row]).mean() < 0.15 * expected[row].std()


def test_the_command_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    save_file(Network().state_dict(), tmp_path / "start.safetensors")
    monkeypatch.setattr("keepsight_training.run.export", lambda *_: None)
    monkeypatch.setattr(training, "_REPORT_EVERY", 2)

    def run(folder):
        options = ["--steps", 4, "--batch", 2, "--device", "cpu", "--start-from", tmp_path / "start.safetensors"]
        return CliRunner().invoke(main, ["train", *map(str, [data, "--out", tmp_path / folder, *options])])

    assert run("unbroken").exit_code == 0
    with monkeypatch.context() as patch:
        supply = iter([training.Supply.draw] * 3)
        patch.setattr(training.Supply, "draw", lambda self: next(supply)(self))
        assert isinstance(run("broken").exception, StopIteration)
    assert "step 2" not in run("broken").output
    unbroken, resumed = (load_file(tmp_path / folder / "weights.safetensors") for folder in ("unbroken", "broken"))
    assert all(torch.equal(unbroken[name], resumed[name]) for name in unbroken)


def test_a_folder_without_objects_is_named(tmp_path):
    save_file(Network().state_dict(), tmp_path / "start.safetensors")
    result = CliRunner().invoke(main, ["train", str(tmp_path), "--start-from", str(tmp_path / "start.safetensors")])
    assert "invalid_training_data" in result.output
