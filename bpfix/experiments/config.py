"""From command-line overrides to a checked config, through Hydra."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from itertools import product
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_module, version
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import ConfigKeyError, MissingMandatoryValue, OmegaConfBaseException

from bpfix.errors import BpfixError
from bpfix.experiments.kinds import KINDS
from bpfix.experiments.schema import AXES, ENSEMBLE_AXES, Config
from bpfix.files import StrPath, reading
from bpfix.inference.methods import METHODS

# Hydra's grammar rejects accents, blanks and = in a bare value, and these values are paths.
_PATH_OVERRIDE = re.compile(r"(\+{0,2}(?:cache_dir|graph\.path|models\.path|parallel\.address))=([^'\"].*)")
_OF_HYDRA = re.compile(r"^[+~]*hydra[./]|^hydra\s*:|^\s*-\s*(override\s+)?/?hydra/", re.MULTILINE)
_KEYS = {key.name for key in fields(Config)} - {"options"}


def expand(overrides: Sequence[str], multirun: bool) -> list[list[str]]:
    """The overrides of each run: with `multirun`, one run per combination of comma-separated values."""
    _refuse_hydras_own("\n".join(overrides))
    parsed = []
    for override in overrides:
        with _one_line(override):
            parsed.append(OverridesParser.create().parse_override(_quoted(override, multirun)))
        if parsed[-1].is_sweep_override() and not multirun:
            raise BpfixError(f"{override}: write a list as key=[a,b], or pass -m for one run per value")
    with _one_line(" ".join(overrides)):
        return [list(job) for job in product(*map(_choices, parsed))] if multirun else [list(overrides)]


def _choices(override: Override) -> list[str]:
    if not override.is_sweep_override():
        return [str(override.input_line)]
    return [f"{override.get_key_element()}={value}" for value in override.sweep_string_iterator()]


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Hydra's state is global. A program that uses Hydra itself gets its own back after this block."""
    callers, callers_version = GlobalHydra.instance().hydra, version.getbase()
    job_name = HydraConfig.get().job.name if HydraConfig.initialized() else "app"
    GlobalHydra.instance().clear()
    try:
        with initialize_config_module("bpfix.conf", job_name, version_base="1.3"):
            yield
    finally:
        if callers:
            GlobalHydra.instance().initialize(callers)
            version.setbase(str(callers_version))


def load_config(overrides: Sequence[str] = (), config_dir: StrPath | None = None) -> Config:
    """Compose conf/ with the overrides, and check every key before any work starts."""
    _refuse_hydras_own("\n".join(overrides))
    extra = [] if config_dir is None else _own_configs(Path(config_dir), overrides)
    with _one_line(" ".join(overrides)), _own_hydra():
        composed = compose("config", [_quoted(_allow_option(override)) for override in (*extra, *overrides)])
        plain = cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))
        for key in ("sweep", "bp", "parallel"):
            if not isinstance(plain.get(key), dict):
                raise BpfixError(f"{key} is a group of keys; set one of them, as in {key}.<key>=<value>")
        for group, key in (*((plain["sweep"], axis) for axis in AXES), (plain, "metrics")):
            if key in group and not isinstance(group[key], list):
                group[key] = [group[key]]
        typed = OmegaConf.structured(Config)
        for key, value in _leaves({key: value for key, value in plain.items() if key in _KEYS}):
            with _one_line(key):
                typed = OmegaConf.unsafe_merge(typed, value)
        config = cast(Config, OmegaConf.to_object(typed))
    for key, value in _dotted({key: value for key, value in plain.items() if key not in _KEYS}):
        group, _, option = key.rpartition(".")
        if group not in METHODS and group not in config.groups_in_use:
            raise BpfixError(f"{key} is not a config key of this run; --cfg job lists them")
        config.options.setdefault(group, {})[option] = value
    for override in overrides:
        _require_effect(override.lstrip("+").partition("=")[0], config)
    config.resolved()  # this checks the options
    return config


def _allow_option(override: str) -> str:
    """Hydra wants a + before a key that conf/ does not list, and a method's options are not listed there."""
    group = re.match(r"(\w+)\.[\w.]+=", override)
    return f"++{override}" if group and group[1] not in {*_KEYS, "hydra"} else override


def _require_effect(key: str, config: Config) -> None:
    variant = KINDS[config.kind].variant
    idle_variants = {f"sweep.{kind.variant}" for kind in KINDS.values() if kind.variant != variant}
    group, _, option = key.partition(".")
    if config.models and (group in ("graph", "graphs") or key.removeprefix("sweep.") in ENSEMBLE_AXES):
        raise BpfixError(f"{key} has no effect: the models come from models.path")
    if key in idle_variants or (key == "sweep.n_steps" and not KINDS[config.kind].has_row_per_removal):
        raise BpfixError(f"{key} has no effect with kind={config.kind}")
    if group == "graphs" and config.graph:
        raise BpfixError(f"{key} has no effect while a graph is chosen (~graph drops it)")
    is_idle_in_bp = group == "bp" and option in config.bp and not config.uses_bp_option(option)
    if is_idle_in_bp or (group in METHODS and group not in config.groups_in_use):
        compared = ", ".join(routine.name for routine in config.routines)
        raise BpfixError(f"{key} has no effect: this run compares {compared} (sweep.{variant})")


def _dotted(nested: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", leaf) for inner, leaf in _dotted(value))
        else:
            yield key, value


def _leaves(plain: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each key on its own, so that an error can name it: OmegaConf's errors inside lists do not."""
    for key, value in plain.items():
        if isinstance(value, dict) and value and key not in ("graph", "models"):
            yield from ((f"{key}.{inner}", {key: {inner: leaf}}) for inner, leaf in value.items())
        else:
            yield key, {key: value}


def _quoted(override: str, multirun: bool = False) -> str:
    if not (match := _PATH_OVERRIDE.fullmatch(override)):
        return override
    paths = match[2].split(",") if multirun else [match[2]]
    return f"{match[1]}={','.join(QuotedString(path, Quote.single).with_quotes() for path in paths)}"


def _own_configs(folder: Path, overrides: Sequence[str]) -> list[str]:
    """The overrides that let Hydra find a user's configs, and name a run after its experiment's file."""
    if not folder.is_dir():
        raise BpfixError(f"--config-dir {folder} is no folder")
    extra = [f"hydra.searchpath=[{QuotedString(f'file://{folder.resolve()}', Quote.single).with_quotes()}]"]
    for group, _, choice in (override.lstrip("+").partition("=") for override in overrides):
        path = folder / group / f"{choice}.yaml"
        if re.fullmatch(r"\w+", group) and path.is_file():
            with reading(path) as content:
                text = content.text
                _refuse_hydras_own(text)
                if group == "experiment" and "@package _global_" not in text:
                    raise BpfixError("an experiment must start with the line `# @package _global_`")
            if group == "experiment" and not re.search(r"^name\s*:", text, re.MULTILINE):
                extra.append(f"name={choice}")
    return extra


def _refuse_hydras_own(text: str) -> None:
    """bpfix only composes with Hydra, so these would be ignored."""
    if _OF_HYDRA.search(text):
        raise BpfixError(
            "hydra.* keys and launchers have no effect; use --out for the folder, -m for several runs, "
            "and parallel=dask for a cluster"
        )


@contextmanager
def _one_line(subject: str) -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        choices = f"; choose from {', '.join(error.options)}" if error.options else ""
        raise BpfixError(f"there is no {str(error.missing_cfg_file).replace('/', '=')}{choices}") from None
    except MissingMandatoryValue as error:
        raise BpfixError(f"{error.full_key} needs a value") from None
    except ConfigKeyError:
        raise BpfixError(f"{subject} is not a config key") from None
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        first_line = str(error).strip().partition("\n")[0]
        if unknown := re.match(r"Could not override '(.*?)'", first_line):
            raise BpfixError(f"{unknown[1]} is not a config key of this run; --cfg job lists them") from None
        raise BpfixError(f"{subject}: {first_line}") from None
