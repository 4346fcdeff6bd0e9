"""Atari 2600 games on ale-py, observed through their 128 bytes of RAM."""

import re
import struct
from functools import partial
from typing import Any, NamedTuple

import ale_py
import numpy as np
from gymnasium.spaces import Discrete

from fmc.envs import registry
from fmc.envs.atari.action_repeat import compute_repeat_range
from fmc.envs.atari.scoring import correct_rollover
from fmc.envs.seeds import validate_seed
from fmc.envs.spaces import make_object_array
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_flag, validate_positive_int
from fmc.walkers import Transition

RAM_BYTES = 128
# An open-loop plan replays only without sticky actions.
_DEFAULT_ENV_KWARGS: dict[str, Any] = {"frameskip": 1, "repeat_action_probability": 0.0}
_AUTOFIRE_PRESS_FRAMES = 3  # some games read the button only on alternate frames
_MAX_FRAME_CYCLES = 40_000  # processor cycles; a normal frame takes 19,912
_RNG_PLACEHOLDER = b"<the generator>"  # stored snapshots contain these bytes
_RNG_PREFIX_BYTES = 16
_CYCLE_COUNT_TAG = b"System"  # in a serialized state, the cycle count follows this tag


class State(NamedTuple):
    """A game state. Checkpoints store the fields by name.

    Attributes:
        snapshot: The serialized emulator, or None for the reset.
        pending_actions: The actions to replay after restoring `snapshot`; almost always empty.
        raw_score: The sum of the emulator's rewards, without rollover correction.
    """

    snapshot: bytes | None
    pending_actions: tuple[int, ...]
    raw_score: float


class Atari:
    """An Atari 2600 game as an `Environment`, whose observations are the 128 bytes of RAM.

    A lost life sets `dead`; game over sets `dead` and `done`. The initial state is that of
    `gymnasium.make(env_id, **env_kwargs).reset(seed=seed)`.

    Args:
        env_id: A Gymnasium id or a game's name, such as `"ALE/MsPacman-v5"` or `"ms_pacman"`.
        seed: The seed of the reset.
        autofire: Whether to append, for each action that fires, one that presses and releases the
            button for as long as it is repeated. Many games fire only once per press.
        **env_kwargs: Arguments of `gymnasium.make`. `frameskip` defaults to 1, and
            `repeat_action_probability` to 0.

    Raises:
        InputError: If an argument is invalid, actions are sticky, or `frameskip` is random.
    """

    observation_bounds = np.array([[0], [255]], np.uint8).repeat(RAM_BYTES, axis=1)

    def __init__(
        self, env_id: str, seed: int = 0, autofire: bool = False, **env_kwargs: Any
    ) -> None:
        if not isinstance(env_id, str) or not registry.is_atari(registry.resolve_id(env_id)):
            raise InputError(f"env_id must name an Atari game, not {env_id!r:.100}.")
        seed = validate_seed("seed", seed)
        autofire = validate_flag("autofire", autofire)
        self.env_id = registry.resolve_id(env_id)
        self.seed = seed
        self.env_kwargs = _DEFAULT_ENV_KWARGS | env_kwargs
        self.frameskip = self.env_kwargs["frameskip"]
        if self.env_kwargs["repeat_action_probability"] or not isinstance(self.frameskip, int):
            raise InputError(
                "A plan cannot be replayed with sticky actions or a random frameskip. "
                f"Use repeat_action_probability=0 and an integer frameskip, not {env_kwargs}."
            )
        validate_positive_int("frameskip", self.frameskip)
        env: Any = registry.make_env(self.env_id, self.env_kwargs)
        self._game = env.unwrapped
        self._game.reset(seed=seed)
        self.ale: ale_py.ALEInterface = self._game.ale
        self.holds = compute_repeat_range(self.frameskip)
        step_limit = env_kwargs.get("max_episode_steps") or 0  # Gymnasium's -1 means no limit
        self.horizon = step_limit if step_limit > 0 else None
        self.state_format = f"ale-py {ale_py.__version__}"

        self._autofire = autofire
        self._ale_actions = self._game._action_set
        self._action_patterns = [[action] for action in range(len(self._ale_actions))]
        if autofire:
            self._action_patterns += self._create_autofire_patterns()
        self.action_space = Discrete(len(self._action_patterns))

        # Most of a serialized state is the text of a generator that is never used. States omit it.
        serialized = self.ale.cloneState().serialize()
        self._rng_text = max(re.findall(rb"[0-9 ]+", serialized), key=len)
        states = make_object_array([State(self._take_snapshot(), (), 0)])
        self._start = Transition(states, self.ale.getRAM()[None], np.zeros(1))
        self._complete_frame()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Atari, **self.env_kwargs), (self.env_id, self.seed, self._autofire)

    def encode_state(self, state: State) -> dict[str, Any]:
        """Return `state` as plain data, for a checkpoint."""
        return state._asdict()

    def decode_state(self, data: dict[str, Any]) -> State:
        """Return the state that `encode_state` converted to `data`."""
        return State(**data)

    def reset(self) -> Transition:
        """Return the initial state, as a batch of one."""
        return self._start

    def presses(self, action: int, steps: int) -> list[int]:
        """Expand a repeated action into the game's own actions.

        Args:
            action: An index into `action_space`, which may be an autofire action.
            steps: The action repeat.

        Returns:
            The Gymnasium action of each step.
        """
        pattern = self._action_patterns[action]
        return (pattern * (steps // len(pattern) + 1))[:steps]

    def replay_costs(self, states: Array) -> Array:
        """Return the `(batch,)` numbers of steps that restoring `states` takes."""
        return np.array([len(state.pending_actions) for state in states], int)

    def step(self, states: Array, actions: Array, repeats: Array) -> Transition:
        """Apply `actions[i]` to `states[i]`, `repeats[i]` times or until a life or the game ends.

        Args:
            states: `(batch,)` states.
            actions: `(batch,)` indices into `action_space`.
            repeats: `(batch,)` action repeats.

        Returns:
            The batch's transition, with rewards corrected for the score counter's rollover.

        Raises:
            InputError: If an action is out of range.
        """
        batch_size = len(states)
        action_count = len(self._action_patterns)
        if batch_size and not 0 <= actions.min() <= actions.max() < action_count:
            raise InputError(f"{self.env_id} has actions 0 to {action_count - 1} only.")
        successors = np.empty(batch_size, object)
        ram = np.empty((batch_size, RAM_BYTES), np.uint8)
        rewards = np.zeros(batch_size)
        dead = np.zeros(batch_size, bool)
        done = np.zeros(batch_size, bool)
        steps = repeats.copy()
        # Local names save an attribute lookup per frame.
        act = self.ale.act
        get_lives = self.ale.lives
        is_game_over = self.ale.game_over
        ale_actions = self._ale_actions
        skipped_frames = range(1, self.frameskip)
        moves = zip(states, actions.tolist(), repeats.tolist(), strict=True)
        for index, (state, action, repeat_count) in enumerate(moves):
            self._restore_state(state)
            game_actions = self.presses(action, repeat_count)
            lives = get_lives()
            raw_score = state.raw_score
            for step_count, game_action in enumerate(game_actions, 1):
                ale_action = ale_actions[game_action]
                reward = act(ale_action)
                for _ in skipped_frames:
                    reward += act(ale_action)
                if reward:
                    rewards[index] += correct_rollover(reward, raw_score)
                    raw_score += reward
                previous_lives = lives
                lives = get_lives()
                if lives < previous_lives or is_game_over():
                    steps[index] = step_count
                    done[index] = is_game_over()
                    dead[index] = lives < previous_lives or is_game_over(with_truncation=False)
                    break
            self.ale.getRAM(ram[index])
            snapshot = self._take_snapshot()
            if snapshot is None:
                pending_actions = (*state.pending_actions, *game_actions[: steps[index]])
                successors[index] = State(state.snapshot, pending_actions, raw_score)
                self._complete_frame()
            else:
                successors[index] = State(snapshot, (), raw_score)
        return Transition(successors, ram, rewards, dead, done, steps)

    def screen(self, state: State) -> Array:
        """Render a state.

        A snapshot does not contain the screen, so this emulates two more frames. It returns their
        maximum, because many games draw their sprites on alternate frames.

        Args:
            state: The state to render.

        Returns:
            `(210, 160, 3)` RGB pixels.
        """
        self._restore_state(state)
        frames = []
        for _ in range(2):
            self.ale.act(self._ale_actions[0])
            frames.append(self.ale.getScreenRGB())
        self._complete_frame()
        return np.maximum(*frames)

    def _create_autofire_patterns(self) -> list[list[int]]:
        """Return one press-and-release cycle for each action that has a variant without FIRE."""
        names = self._game.get_action_meanings()
        press_steps = max(round(_AUTOFIRE_PRESS_FRAMES / self.frameskip), 1)
        patterns = []
        for action, name in enumerate(names):
            released_name = name.replace("FIRE", "") or "NOOP"
            if "FIRE" in name and released_name in names:
                patterns.append([action] * press_steps + [names.index(released_name)] * press_steps)
        return patterns

    def _restore_state(self, state: State) -> None:
        if state.snapshot is None:
            self._game.reset(seed=self.seed)
        else:
            serialized = state.snapshot.replace(_RNG_PLACEHOLDER, self._rng_text, 1)
            self.ale.restoreState(ale_py.ALEState(serialized))
        for action in state.pending_actions:
            for _ in range(self.frameskip):
                self.ale.act(self._ale_actions[action])

    def _take_snapshot(self) -> bytes | None:
        """Serialize the emulator, or return None if its frame may be partially drawn.

        A snapshot does not record a partial frame. One occurs after the reset of Qbert and Tetris,
        and while a board game computes its move. The processor's cycle count, which restarts with
        each frame, reveals it.
        """
        data = self.ale.cloneState().serialize()
        rng_start = data.find(self._rng_text[:_RNG_PREFIX_BYTES])
        if data.startswith(self._rng_text, rng_start):
            rng_stop = rng_start + len(self._rng_text)
            data = b"".join((data[:rng_start], _RNG_PLACEHOLDER, data[rng_stop:]))
        offset = data.index(_CYCLE_COUNT_TAG) + len(_CYCLE_COUNT_TAG)
        (cycle_count,) = struct.unpack_from("<I", data, offset)
        return data if cycle_count < _MAX_FRAME_CYCLES else None

    def _complete_frame(self) -> None:
        """Leave no partially drawn frame, which the emulator would continue after a restore."""
        if self._take_snapshot() is None:
            self.ale.reset_game()
        while self._take_snapshot() is None:
            self.ale.act(self._ale_actions[0])
