"""Check that a short plan in each single-player Atari game replays to its score in Gymnasium."""

import argparse

import gymnasium

import fmc
from fmc.envs.registry import list_games

HORIZON = 600
BUDGET = 3000


def verify_game(game):
    episode = fmc.plan(game, horizon=HORIZON, budget=BUDGET, rng=0)
    env = gymnasium.make(episode.env_id, **episode.env_kwargs)
    env.reset(seed=episode.seed)
    score = sum(env.step(action)[1] for action in episode.actions)
    assert score == episode.score, f"The replay of {game} scored {score}, not {episode.score}."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", help="default: all")
    games = parser.parse_args().games or list_games()
    for game in games:
        verify_game(game)
    print(f"All {len(games)} games replay to their scores.")


if __name__ == "__main__":
    main()
