"""Print the Atari tables of docs/benchmarks.md from the results of atari.py, and save their plot.

The results must contain the standard suite. Any other run that is missing is shown as a dash.
"""

import argparse
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt
import numpy as np
from atari import (
    ABLATION_BUDGET,
    ABLATION_HORIZON,
    ABLATIONS,
    BENCHMARK_DIRECTORY,
    PUBLISHED_SCORES_PATH,
    RESULTS_PATH,
    SAMPLE_GAMES,
    SEEDS,
    SUITES,
    TENFOLD_BUDGET,
    VARIANTS,
    Run,
    load_results,
    read_csv_rows,
)
from markdown_table import print_table

PLOT_PATH = BENCHMARK_DIRECTORY.parent / "docs/pictures/atari.png"
BASELINE_COLUMNS = ("iw1", "2bfs", "uct")
PUBLISHED_SCORES = {row["game"]: row for row in read_csv_rows(PUBLISHED_SCORES_PATH)}
FRAGILE_SCORES = {
    row["game"]: int(row["score"])
    for row in read_csv_rows(BENCHMARK_DIRECTORY / "reference/atari_fragile.csv")
}
TUNING_GAMES = {
    *FRAGILE_SCORES,
    *("Enduro", "Freeway", "MontezumaRevenge", "Pong", "TimePilot", "Venture"),
}
HELD_OUT_GAMES = PUBLISHED_SCORES.keys() - TUNING_GAMES
MISSING = "–"


def get_published_score(game, column):
    return int(PUBLISHED_SCORES[game][column])


def get_best_baseline_score(game):
    """Return the highest score of IW(1), 2BFS and UCT."""
    return max(get_published_score(game, column) for column in BASELINE_COLUMNS)


def get_sample_scores(results, **run_fields):
    """Return the score, or `MISSING`, of the run with `run_fields` in each of `SAMPLE_GAMES`."""
    runs = (Run(game, **run_fields) for game in SAMPLE_GAMES)
    return [results[run].score if run in results else MISSING for run in runs]


def describe_variant(variant):
    """Return the settings of `variant` as Markdown."""
    settings = [f"{field}=False" for field in variant.disabled_fields]
    if variant.reward_exponent is not None:
        settings.append(f"reward_exponent={variant.reward_exponent}")
    if variant.textbook:
        settings.append("textbook=True")
    return ", ".join(f"`{setting}`" for setting in settings) or "Default"


def print_summary(scores):
    groups = {"Tuning set (†)": TUNING_GAMES, "Held-out set": HELD_OUT_GAMES, "All": scores}
    rows = []
    for name, games in groups.items():
        iw1_count = sum(scores[game] >= get_published_score(game, "iw1") for game in games)
        baseline_count = sum(scores[game] >= get_best_baseline_score(game) for game in games)
        matches_best = [
            scores[game] >= get_published_score(game, "best_planner")
            for game in games
            if PUBLISHED_SCORES[game]["best_planner"]
        ]
        best_fraction = f"{matches_best.count(True)} of {len(matches_best)}"
        rows.append([name, len(games), iw1_count, baseline_count, best_fraction])
    titles = ["Games", "Count", "≥ IW(1)", "≥ best of IW(1), 2BFS, UCT", "≥ best published planner"]
    print_table(titles, rows)

    ratios = {game: scores[game] / score for game, score in FRAGILE_SCORES.items()}
    lower_games = ", ".join(game for game, ratio in ratios.items() if ratio < 1) or "no game"
    print(
        f"The geometric mean is {geometric_mean(ratios.values()):.2f} times fragile's score. "
        f"fmc scores lower on {lower_games}.\n"
    )


def print_standard_runs(results):
    rows = []
    for run in SUITES["standard"]:
        score, played, _ = results[run]
        baseline_score = get_best_baseline_score(run.game)
        rows.append(
            [
                f"{run.game} †" if run.game in TUNING_GAMES else run.game,
                f"**{score:,}**" if score >= baseline_score else score,
                get_published_score(run.game, "iw1"),
                baseline_score,
                FRAGILE_SCORES.get(run.game, ""),
                played,
            ]
        )
    titles = ["Game", "fmc", "IW(1)", "Best of IW(1), 2BFS, UCT", "fragile", "Frames played"]
    print_table(titles, rows)


def print_long_runs(results):
    rows = []
    for run in SUITES["long"]:
        cells = "examples/montezuma.py" if VARIANTS[run.variant].uses_example_cells else "automatic"
        values = [results[run].score, results[run].played] if run in results else [MISSING] * 2
        rows.append([run.game, cells, *values])
    print_table(["Game", "Cell function", "Score", "Frames played"], rows, text_column_count=2)


def print_seeds_and_budget(results):
    rows = [[f"Seed {seed}", *get_sample_scores(results, seed=seed)] for seed in SEEDS]
    rows.append(["Seed 0, 10× budget", *get_sample_scores(results, budget=TENFOLD_BUDGET)])
    print_table(["Run", *SAMPLE_GAMES], rows)


def print_ablations(results):
    limits = {"horizon": ABLATION_HORIZON, "budget": ABLATION_BUDGET}
    default_scores = get_sample_scores(results, **limits)
    rows = []
    for name in ["default", *ABLATIONS]:
        scores = get_sample_scores(results, variant=name, **limits)
        ratio = MISSING
        if MISSING not in scores + default_scores:
            ratio = f"{geometric_mean(np.divide(scores, default_scores)):.2f}"
        rows.append([describe_variant(VARIANTS[name]), *scores, ratio])
    print_table(["Variant", *SAMPLE_GAMES, "Ratio to default"], rows)


def save_ratio_plot(scores, path):
    """Plot each game's score divided by the best baseline score, in descending order."""
    ratios_by_game = {game: score / get_best_baseline_score(game) for game, score in scores.items()}
    games = sorted(ratios_by_game, key=ratios_by_game.get, reverse=True)
    ratios = np.array([ratios_by_game[game] for game in games])
    figure, axes = plt.subplots(figsize=(12, 4.4), layout="constrained")
    for label, color, group in [
        ("held-out set", "#0072b2", HELD_OUT_GAMES),
        ("tuning set", "#e69f00", TUNING_GAMES),
    ]:
        indices = np.flatnonzero([game in group for game in games])
        axes.vlines(indices, 1, ratios[indices], color=color)
        axes.plot(indices, ratios[indices], "o", color=color, label=label)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(yscale="log", ylabel="fmc / best of IW(1), 2BFS and UCT", xlim=(-1, len(games)))
    ticks = [0.2, 0.5, 1, 2, 5, 10, 20]
    axes.set_yticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.set_xticks(range(len(games)), games, rotation=90)
    axes.set_title("Score on a thousandth of the planners' budget")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS_PATH, help="default: %(default)s")
    parser.add_argument("--plot", type=Path, default=PLOT_PATH, help="default: %(default)s")
    options = parser.parse_args()
    results = load_results(options.results)
    missing_games = [run.game for run in SUITES["standard"] if run not in results]
    if missing_games:
        parser.error(f"{options.results} has no standard run of {', '.join(missing_games)}.")
    scores = {run.game: results[run].score for run in SUITES["standard"]}
    print_summary(scores)
    print_standard_runs(results)
    print_long_runs(results)
    print_seeds_and_budget(results)
    print_ablations(results)
    save_ratio_plot(scores, options.plot)


if __name__ == "__main__":
    main()
