import json


def test_layers_come_as_a_table_and_as_json(cli, project):
    command = ["bench", project.file, "--layers", "--seconds", 0.001]
    assert "GMAC/s" in cli(*command).out
    layers = json.loads(cli(*command, "--json").out)["layers"]
    assert min(layers["rates"].values()) > 0
    assert {row["name"] for row in layers["rows"]} <= {
        layer.name for layer in project.model.graph.operators
    }
