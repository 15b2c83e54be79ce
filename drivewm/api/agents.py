"""Agents by name."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from drivewm.api.config import choose_device, find_run
from drivewm.core.checkpoint import Run
from drivewm.core.driving import Agent
from drivewm.core.errors import InputError
from drivewm.core.files import digest
from drivewm.core.forecast import WorldModel
from drivewm.planning.config import PlannerConfig
from drivewm.planning.planner import Planner
from drivewm.sim.blind import Blind
from drivewm.sim.expert import Expert

AgentFactory = Callable[[], Agent]
BUILT_IN: dict[str, AgentFactory] = {"expert": Expert, "blind": Blind}


@dataclass(frozen=True)
class ChosenAgent:
    make: AgentFactory  # can be sent to a worker process
    name: str
    identity: str  # changes when the agent's weights, settings or source file do


def choose_agent(
    agent: str | AgentFactory, model: str | Path | None, config: PlannerConfig, device: str
) -> ChosenAgent:
    if not isinstance(agent, str):
        return ChosenAgent(agent, getattr(agent, "__qualname__", type(agent).__name__), _source_digest(agent))
    if agent.lower() in BUILT_IN:
        return ChosenAgent(BUILT_IN[agent.lower()], agent.lower(), _source_digest(BUILT_IN[agent.lower()]))
    if agent.lower() == "planner":
        run = find_run(model)
        weights = run.header("paths" if run.has("paths") else "world").identity
        make = partial(_make_planner, run, weights, config, choose_device(device))
        return ChosenAgent(make, "planner", digest(weights, config.model_dump_json()))
    if ":" not in agent:
        raise InputError(f"unknown agent {agent!r}; choose planner, expert, blind, or your own as module:Class")
    return ChosenAgent(partial(_make_imported, agent), agent, _source_digest(_import(agent)))


@lru_cache(maxsize=1)
def _world_model(run: Run, identity: str, device: str) -> WorldModel[Any]:
    from drivewm.world.loading import load_world_model

    return load_world_model(run, device)


def _make_planner(run: Run, identity: str, config: PlannerConfig, device: str) -> Agent:
    return Planner(_world_model(run, identity, device), config)


def _import(name: str) -> AgentFactory:
    module, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:  # an installed command does not look in the working folder by itself
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(import_module(module.removesuffix(".py").replace("/", ".")), attribute)
    except Exception as error:
        raise InputError(f"agent {name}: {type(error).__name__}: {' '.join(str(error).split())}") from error


def _make_imported(name: str) -> Agent:
    return _import(name)()


def _source_digest(factory: AgentFactory) -> str:
    if isinstance(factory, partial):
        return digest(_source_digest(factory.func), repr((factory.args, factory.keywords)))
    try:
        return digest(Path(inspect.getfile(factory)).read_bytes())
    except (OSError, TypeError):  # typed into a prompt: nothing says that it is the same agent next time
        return digest(repr(factory), str(id(factory)))
