import base64
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import cvat_sdk.auto_annotation as cvataa
import numpy as np
import pytest
import yaml
from PIL import Image

from tests.support.footage import jpeg, moving_patch, true_box

CVAT = Path(__file__).parents[2] / "deploy" / "cvat"
HIDDEN = range(10, 20)


def corners(index):
    x, y, width, height = true_box(index)
    return [x, y, x + width, y + height]


def diamond(index):
    left, top, right, bottom = corners(index)
    return [left + 20, top, right, top + 20, left + 20, bottom, left, top + 20]


class ShapeContext(cvataa.TrackingFunctionShapeContext):
    original_shape_type = ""


@pytest.mark.parametrize(("kind", "points"), [("rectangle", corners), ("polygon", diamond)])
def test_the_auto_annotation_function_follows_a_shape_and_says_when_it_is_gone(kind, points):
    function, context = runpy.run_path(str(CVAT / "auto_annotation.py"))["create"](), ShapeContext()
    context.original_shape_type = kind
    assert isinstance(function.spec, cvataa.TrackingFunctionSpec)
    assert kind in function.spec.supported_shape_types
    first, *rest = (
        function.preprocess_image(context, Image.fromarray(bgr[..., ::-1])) for bgr in moving_patch(35, HIDDEN)
    )
    state = function.init_tracking_state(context, first, cvataa.TrackableShape(type=kind, points=points(0)))
    shapes = [None, *(function.track(context, image, state) for image in rest)]
    assert shapes[16:20] == [None] * 4
    for index in (9, 34):
        assert shapes[index].type == kind
        assert shapes[index].points == pytest.approx(points(index), abs=6)


def invoke(handler, **body):
    response = handler(SimpleNamespace(Response=SimpleNamespace), SimpleNamespace(body=body))
    return response.status_code, json.loads(response.body)


@pytest.fixture(scope="module")
def handler():
    module, name = yaml.safe_load((CVAT / "nuclio" / "function.yaml").read_text())["spec"]["handler"].split(":")
    function = runpy.run_path(str(CVAT / "nuclio" / f"{module}.py"))
    function["init_context"](None)
    return function[name]


def test_the_nuclio_function_carries_the_position_in_its_state(handler):
    first, *rest = (base64.b64encode(jpeg(pixels)).decode() for pixels in moving_patch(35, HIDDEN))
    answers = [invoke(handler, image=first, shapes=[corners(0)], states=[])[1]]
    for image in rest:
        answers.append(invoke(handler, image=image, shapes=[None], states=answers[-1]["states"])[1])
    shapes = np.array([answer["shapes"][0] for answer in answers])
    assert shapes[0].tolist() == corners(0)
    assert (shapes[15:20] == shapes[15]).all()
    assert shapes[15] == pytest.approx(corners(9), abs=20)
    assert shapes[34] == pytest.approx(corners(34), abs=6)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"shapes": [None], "states": []}, "invalid_request"),
        ({"shapes": [[5, 5, 5, 5]]}, "invalid_box"),
        ({"states": ["AAAA"]}, "damaged_snapshot"),
    ],
)
def test_the_nuclio_function_names_a_bad_request(handler, body, code):
    status, answer = invoke(handler, image=base64.b64encode(jpeg(next(moving_patch(1)))).decode(), **body)
    assert (status, answer["code"]) == (422, code)
