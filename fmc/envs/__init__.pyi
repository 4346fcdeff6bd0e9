from . import problems as problems
from .atari.environment import Atari as Atari
from .gymnasium.environment import Gym as Gym
from .gymnasium.layers import Recorded as Recorded
from .simulator import Simulator as Simulator
from .tallied import Tallied as Tallied
