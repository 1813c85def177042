"""The criteria or methods that a sweep compares, each with the options that the config gives it.

Options are set under a method's name: `convex.tol`, or `my_method.my_option` for `my_file.my_method`.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from bpfix.arrays import Array
from bpfix.errors import BpfixError
from bpfix.inference.bp import bp
from bpfix.inference.methods import METHODS, find_method
from bpfix.inference.options import receiver_of
from bpfix.inference.pruning.criteria import find_criterion
from bpfix.inference.routines import Routine

Options = dict[str, Any]
Columns = dict[str, Array]  # some rows of a table
_PLAIN = (type(None), bool, int, float, str)


class Variant(NamedTuple):
    routine: Routine
    options: Options  # its own, where they differ from what it would get anyway
    inherited: Options  # those under `bp` that it passes on to BP

    @property
    def name(self) -> str:
        return self.routine.name

    @property
    def sources(self) -> dict[str, str]:
        return sources_of(
            value for value in (self.routine, *self.options.values()) if isinstance(value, Routine)
        )

    @property
    def plain_options(self) -> Options:
        """The options as plain values, with a criterion given by its name."""
        return {name: getattr(value, "name", value) for name, value in self.options.items()}

    @property
    def changes(self) -> dict[str, Any]:
        """All that sets it apart from the built-in of its name with the default options."""
        return self.plain_options | ({"source code": self.sources} if self.sources else {})


def sources_of(routines: Iterable[Routine]) -> dict[str, str]:
    """The text of the user's modules behind them, by their names."""
    codes = [routine.code for routine in routines if routine.code]
    return {module: source.text for code in codes for module, source in code.sources.items()}


def groups_of(routine: Routine) -> list[str]:
    """The names under which the config sets this routine's options."""
    function_name = routine.name.rpartition(".")[2]
    return [routine.name] if function_name in METHODS else list({routine.name: 0, function_name: 0})


def bp_options_of(routine: Routine) -> Collection[str]:
    """The keys under `bp` that reach it: all through a parameter `bp`, or else those that it passes on."""
    return find_method("bp").options if "bp" in routine.parameters else _passed_on_to_bp(routine)


def _passed_on_to_bp(routine: Routine) -> Collection[str]:
    """The options that a method passes on to BP. residual_bp, for one, sets the schedule itself."""
    return routine.options if bp in (routine.function, receiver_of(routine.function)) else ()


def defaults_of(routine: Routine) -> Options:
    return {
        name: option.default for name, option in routine.options.items() if type(option.default) in _PLAIN
    }


def checked_options(routine: Routine, group: str, given: Mapping[str, Any]) -> Options:
    """The options, with `damping=0` made the same run as `damping=0.0`."""
    if supplied := [name for name in given if name in routine.supplied]:
        raise BpfixError(f"{group}.{supplied[0]} cannot be set, since the sweep supplies it")
    routine.check(given, spell=lambda option: f"{group}.{option}")
    defaults = defaults_of(routine)
    return {
        name: float(value) if type(value) is int and type(defaults.get(name)) is float else value
        for name, value in given.items()
    }


def bp_options(given: Mapping[str, Any]) -> Options:
    """All of BP's options, as the keys under `bp` and the defaults set them."""
    routine = find_method("bp")
    return defaults_of(routine) | checked_options(routine, "bp", given)


def make_variant(routine: Routine, bp_settings: Options, *layers: Mapping[str, Options]) -> Variant:
    """Each of the `layers` has options by group, and a later one replaces what an earlier one sets."""
    inherited = {name: value for name, value in bp_settings.items() if name in _passed_on_to_bp(routine)}
    anyway = defaults_of(routine) | inherited
    given: Options = {}
    for layer in layers:
        for group in groups_of(routine):
            given |= {k: v for k, v in layer.get(group, {}).items() if k not in anyway or v != anyway[k]}
    options = checked_options(routine, groups_of(routine)[-1], given)
    if routine.built_in and "criterion" in options:
        options["criterion"] = find_criterion(options["criterion"], f"{routine.name}.criterion")
    return Variant(routine, options, inherited)
