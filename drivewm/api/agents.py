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
from drivewm.core.errors import InputError, reading
from drivewm.core.extras import require
from drivewm.core.files import digest
from drivewm.evaluation.ablations import ABLATIONS
from drivewm.planning.config import PlannerConfig
from drivewm.planning.costs import Cost
from drivewm.planning.planner import Planner
from drivewm.sim.blind import Blind
from drivewm.sim.expert import Expert

type AgentFactory = Callable[[], Agent]
BUILT_IN: dict[str, AgentFactory] = {"expert": Expert, "blind": Blind}
LEADERBOARD = "leaderboard:"
# The agents of the other families, each with its stage.
CONTROLLERS = {"mdn-rnn": "mdn-rnn", "dreamer": "dreamer", "muzero": "muzero", "muzero-policy": "muzero"}
PLANNERS = {"jepa-ac": "jepa-ac", **{f"planner-on-{stage}": stage for stage in CONTROLLERS.values()}}
LEARNED = ("planner", "policy", *ABLATIONS, *CONTROLLERS, *PLANNERS)


@dataclass(frozen=True)
class ChosenAgent:
    make: AgentFactory  # can be sent to a worker process
    name: str
    identity: str  # changes when the agent's source file does, or the weights or settings of one of ours
    gpu: bool = False  # whether it is known to need one
    opaque: bool = (
        True  # it runs the user's code, which may load weights or modules that `identity` does not cover
    )


def choose_agent(
    agent: str | AgentFactory, model: str | Path | None, config: PlannerConfig, device: str
) -> ChosenAgent:
    if not isinstance(agent, str):
        return ChosenAgent(agent, getattr(agent, "__qualname__", type(agent).__name__), _source_digest(agent))
    if agent.lower() in BUILT_IN:
        make = BUILT_IN[agent.lower()]
        return ChosenAgent(make, agent.lower(), _source_digest(make), opaque=False)
    if agent.lower() in LEARNED:
        return _learned(agent.lower(), find_run(model), config, choose_device(device))
    if agent.lower().startswith(LEADERBOARD):
        return _hosted(agent[len(LEADERBOARD) :])
    if ":" not in agent:
        known = ", ".join([*LEARNED, *BUILT_IN])
        raise InputError(f"unknown agent {agent!r}; choose {known}, module:Class or leaderboard:FILE")
    return ChosenAgent(partial(_make_imported, agent), agent, _source_digest(_import(agent)))


def _hosted(name: str) -> ChosenAgent:
    """`name` is a file, and may go on with "+" and what its `setup` is given."""
    require("carla", "a Leaderboard agent")
    from carla_bridge.leaderboard.hosting import HostedAgent, agent_class

    file, _, config = (name, "", "") if Path(name).is_file() else name.partition("+")
    agent_class(Path(file))
    identity = digest(Path(file).read_bytes(), config)
    return ChosenAgent(partial(HostedAgent, Path(file), config), LEADERBOARD + Path(file).name, identity)


def _learned(name: str, run: Run, config: PlannerConfig, device: str) -> ChosenAgent:
    family = (CONTROLLERS | PLANNERS).get(name)
    run.header(family or ("policy" if name == "policy" else "world"))
    stages = [family] if family else ["world", "paths", "signals", "policy"]
    weights = run.identity("objects", *stages)
    if config.rollouts is None and device == "cuda":
        config = config.model_copy(update={"rollouts": sys.maxsize})
    costs = [_source_digest(type(_extra_cost(cost))) for cost in config.extra_costs]
    make = partial(_make_of_family if family else _make_learned, name, run, weights, config, device)
    identity = digest(weights, config.model_dump_json(), *costs)
    return ChosenAgent(make, name, identity, gpu=device == "cuda", opaque=bool(costs))


@lru_cache(maxsize=1)
def _networks(run: Run, identity: str, device: str) -> tuple[Any, Any]:
    from drivewm.planning.policy_network import load_policy
    from drivewm.world.loading import load_world_model

    return load_world_model(run, device), load_policy(run, device) if run.has("policy") else None


def _make_learned(name: str, run: Run, identity: str, config: PlannerConfig, device: str) -> Agent:
    from drivewm.planning.policy import Policy

    model, network = _networks(run, identity, device)
    policy = network and Policy(model, network, config.policy)
    if name == "policy":
        return policy
    costs = list(map(_extra_cost, config.extra_costs))
    return ABLATIONS.get(name, Planner)(model, config, costs, policy if config.ask_policy else None)


@lru_cache(maxsize=1)
def _family(run: Run, stage: str, identity: str, device: str) -> Any:
    from drivewm.world.families.loading import load_family

    return load_family(run, stage, device)


def _make_of_family(name: str, run: Run, identity: str, config: PlannerConfig, device: str) -> Agent:
    from drivewm.planning.manoeuvring import Manoeuvring

    model = _family(run, (CONTROLLERS | PLANNERS)[name], identity, device)
    if name in PLANNERS:
        return Planner(model, config, list(map(_extra_cost, config.extra_costs)))
    return Manoeuvring(model, model.network.decide_without_search if name == "muzero-policy" else None)


def _extra_cost(name: str) -> Cost:
    kind: Any = _import(name, "cost")
    if not (isinstance(kind, type) and issubclass(kind, Cost)):
        raise InputError(f"cost {name}: is no subclass of drivewm.Cost")
    with reading(f"cost {name}", TypeError):
        return kind()


def _import(name: str, role: str = "agent") -> AgentFactory:
    module, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:  # an installed command does not look in the working folder by itself
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(import_module(module.removesuffix(".py").replace("/", ".")), attribute)
    except Exception as error:
        raise InputError(f"{role} {name}: {type(error).__name__}: {' '.join(str(error).split())}") from error


def _make_imported(name: str) -> Agent:
    return _import(name)()


def _source_digest(factory: Callable[[], object]) -> str:
    if isinstance(factory, partial):
        return digest(_source_digest(factory.func), repr((factory.args, factory.keywords)))
    try:
        return digest(Path(inspect.getfile(factory)).read_bytes())
    except (OSError, TypeError):  # typed into a prompt: nothing says that it is the same agent next time
        return digest(repr(factory), str(id(factory)))
