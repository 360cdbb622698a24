import bittrue
from bittrue.report import evaluate


def test_a_wide_enough_accumulator_changes_nothing(project):
    result = evaluate(project.model, project.photos, accumulator_bits=32, overflow="saturate")
    assert (result.simulation.first_overflow, result.simulation.wide_agreement) == (None, 1)


def test_a_narrow_accumulator_is_counted_and_scored(project, tmp_path):
    classes, labels = project.logits.argmax(1), tmp_path / "labels"
    lines = (f"{image.name} {n}" for image, n in zip(project.images, classes, strict=True))
    labels.write_text("\n".join(lines))
    settings = {"accumulator_bits": 12, "overflow": "saturate", "rounding": "floor"}
    result = evaluate(project.model, project.photos, labels, **settings)
    trace = bittrue.load(project.file, "reference").trace({"x": project.x}, **settings)
    counts = {name: layer.overflows for name, layer in trace.items() if layer.accumulations}
    simulation = result.simulation
    assert {name: count.overflows for name, count in simulation.layers.items()} == counts
    assert simulation.first_overflow == next(name for name, count in counts.items() if count)
    narrow_classes = list(trace.values())[-1].output.argmax(1)
    assert result.top1 == simulation.wide_agreement == (narrow_classes == classes).mean()
    assert simulation.wide_top1 == 1
