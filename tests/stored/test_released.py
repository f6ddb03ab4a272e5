"""What was released keeps working: it may be added to, and nothing may go or change."""

import json

import pytest

from stored import interface

RELEASED = json.loads(interface.RELEASED.read_text(encoding="utf-8"))


@pytest.mark.parametrize("part", ["commands", "signatures"])
def test_flags_and_parameters_stay_and_new_ones_are_optional(part):
    now = getattr(interface, part)()
    for name, released in RELEASED[part].items():
        assert {key: now[name].get(key) for key in released} == released, name
        added = {key: one for key, one in now[name].items() if key not in released}
        assert not [key for key, one in added.items() if one.endswith("required")], name


def test_json_fields_stay_and_columns_keep_their_order(cli, resnet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs, columns = interface.outputs(cli), interface.columns()
    for name, released in RELEASED["fields"].items():
        assert set(released.split()) - interface.fields(outputs[name]) == set(), name
    for name, released in RELEASED["columns"].items():
        assert [one for one in columns[name] if one in released.split()] == released.split(), name
