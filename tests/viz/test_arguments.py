import pytest

import fmc


def watch_sphere(**arguments):
    return fmc.viz.watch("Sphere", **arguments)


@pytest.mark.parametrize(
    ("function", "name", "value"),
    [
        (watch_sphere, "dim", 0),
        (watch_sphere, "rng", -1),
        (watch_sphere, "labels", "xy"),
        (watch_sphere, "vectorized", "yes"),
        (lambda steps: watch_sphere().run(steps), "steps", -1),
        (lambda episode: fmc.viz.save_video(episode, "run.mp4"), "episode", "run.npz"),
        (lambda **arguments: fmc.viz.serve(**arguments), "port", "80"),
        (lambda **arguments: fmc.viz.serve(port=0, **arguments), "host", None),
    ],
)
def test_an_invalid_argument_is_named(function, name, value):
    with pytest.raises(fmc.InputError, match=name):
        function(**{name: value})
