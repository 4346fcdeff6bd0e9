import fmc


def test_a_fixed_population_clones_even_if_the_budget_affords_more(plane):
    rules = set()
    fmc.plan(
        plane,
        horizon=20,
        budget=100_000,
        n_walkers=16,
        rng=0,
        callback=lambda progress: rules.add(progress.swarm.moved.selection.rule),
    )
    assert "FmcCloning" in rules
    assert "MaskSelection" not in rules
