"""A substitute for a slow program to optimize: `python simulate.py --rate=0.01 --size=8`."""

import argparse
import math

parser = argparse.ArgumentParser()
parser.add_argument("--rate", type=float, default=0.01)
parser.add_argument("--size", type=int, default=8)


def loss(x):
    rate, size = x
    return (math.log10(rate) + 2.5) ** 2 + abs(size - 20) / 30


if __name__ == "__main__":
    options = parser.parse_args()
    print("training...")
    print("loss:", loss([options.rate, options.size]))
