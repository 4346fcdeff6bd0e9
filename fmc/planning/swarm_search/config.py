"""The components that the swarm search of `plan` adds to the published algorithm."""

from dataclasses import asdict, dataclass, fields

from fmc.utils.validation import InputError


@dataclass(frozen=True, kw_only=True)
class SwarmSearchConfig:
    """Enables each component of the swarm search, as in `plan(env, config=SwarmSearchConfig(...))`.

    Attributes:
        elitism: The best walker never clones.
        action_branching: The copies of a walker sample discrete actions without replacement.
        correlated_noise: Vector actions follow an autoregressive process rather than uniform noise.
        duplicate_pruning: Of the walkers that reach the same state, only the best is kept.
        adaptive_population: The population size is limited to a multiple of the distinct walkers.
        breadth_first: Nothing is cloned away while the budget can follow every distinct state.
        niche_selection: On a console's RAM, deterministic resampling with fitness sharing replaces
            random cloning.
        truncation_selection: Only the best quarter is kept, given a value function or while all
            rewards are equal.
        autofire: In Atari, each action that fires has a variant that taps the button.
        go_explore: On a console's RAM, Go-Explore with automatic cells runs when the score stalls.
            `plan(cells=...)` runs it regardless.
        adaptive_action_repeat: After a failure, shorter and longer action repeats are tried.
        novelty_critic: A count-based novelty critic multiplies the virtual reward.
        death_prediction: A critic learns which values in RAM precede a reported death.
        backtracking: When all walkers die or lose points, the search returns to an earlier
            population.

    Raises:
        InputError: If a value is not a boolean.
    """

    elitism: bool = True
    action_branching: bool = True
    correlated_noise: bool = True
    duplicate_pruning: bool = True
    adaptive_population: bool = True
    breadth_first: bool = True
    niche_selection: bool = True
    truncation_selection: bool = True
    autofire: bool = True
    go_explore: bool = True
    adaptive_action_repeat: bool = True
    novelty_critic: bool = True
    death_prediction: bool = True
    backtracking: bool = True

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not isinstance(value, bool):
                raise InputError(f"{name} must be True or False, not {value!r:.100}.")

    def get_disabled_names(self) -> list[str]:
        """Return the names of the disabled components, in alphabetical order."""
        return sorted(name for name, is_enabled in asdict(self).items() if not is_enabled)


DEFAULT_CONFIG = SwarmSearchConfig()
TEXTBOOK_CONFIG = SwarmSearchConfig(**{field.name: False for field in fields(SwarmSearchConfig)})
