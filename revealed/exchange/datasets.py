"""Cohorts as Minari datasets, with one episode for each session (docs/agents.md, "Minari")."""

import json
import shutil
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from revealed.agents.extras import require
from revealed.agents.shopping.cohort import ShoppingCohort
from revealed.core.documents import parse_json, read_json
from revealed.envs.registration import ENVIRONMENTS
from revealed.exchange.environments import Cohort, replay
from revealed.exchange.episodes import Episode, identities, log_of
from revealed.exchange.truth import belief_cohort, describe_truth, shopping_cohort
from revealed.logs.events import BeliefLog, ShoppingLog

if TYPE_CHECKING:
    from minari import MinariDataset  # type: ignore[import-untyped, unused-ignore]

_READABLE = [name for name, (single, _) in ENVIRONMENTS.items() if single.startswith(("shopping", "belief"))]
"""The environments that give a log. A planning one is never made, since its task can name a module to import."""
_METADATA = "data/metadata.json"
_TRUTH = "revealed_truth"
_IDENTITY = "identity"
"""One of an episode's reset options, since Minari drops other episode metadata when it combines datasets."""


def to_minari(
    cohort: Cohort,
    dataset_id: str,
    *,
    author: str | set[str] | None = None,
    author_email: str | set[str] | None = None,
    description: str | None = None,
    algorithm_name: str | None = None,
    code_permalink: str | None = None,
    requirements: list[str] | None = None,
    data_format: str | None = None,
    eval_env: "str | gymnasium.Env[Any, Any] | EnvSpec | None" = None,
    ref_min_score: float | None = None,
    ref_max_score: float | None = None,
    expert_policy: Callable[[Any], Any] | None = None,
    num_episodes_average_score: int = 100,
) -> "MinariDataset":
    """Save ``cohort``, with its truth, as a new dataset in Minari's folder, and return it.

    Args:
        cohort: A simulated shopping or belief cohort.
        dataset_id: A name that is not yet taken, such as ``"shopping/softmax-v0"``.
        author: Who made the dataset.
        author_email: Their address.
        description: What it holds; by default, the cohort's size.
        algorithm_name: What made the choices; by default, the cohort's agent.
        code_permalink: A link to the code that made the dataset.
        requirements: The packages that its environment needs, as pip names them.
        data_format: Minari's name for the storage; by default, HDF5.
        eval_env: The environment in which to evaluate a policy that is learned from it.
        ref_min_score: The return that Minari's normalised score counts as 0.
        ref_max_score: The return that it counts as 1.
        expert_policy: A policy from which Minari estimates ``ref_max_score``.
        num_episodes_average_score: The episodes from which it estimates a reference score.
    """
    minari = _minari()
    folder = _folder(dataset_id)
    if folder.exists():
        raise ValueError(f"The dataset {dataset_id} already exists, at {folder}. Choose another version.")
    if not folder.is_absolute():
        raise ValueError(
            "Minari cannot save under a relative MINARI_DATASETS_PATH. Set it to an absolute path."
        )
    name, arguments, episodes = replay(cohort)
    env, truth = gymnasium.make(name, **arguments), describe_truth(cohort)
    described: dict[str, Any] = {
        "algorithm_name": algorithm_name or truth["agent"],
        "description": description or f"Simulated: {cohort.log.describe()}.",
        "author": author,
        "author_email": author_email,
        "code_permalink": code_permalink,
        "requirements": requirements,
        "data_format": data_format,
        "eval_env": eval_env,
        "ref_min_score": ref_min_score,
        "ref_max_score": ref_max_score,
        "expert_policy": expert_policy,
        "num_episodes_average_score": num_episodes_average_score,
    }
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"`\w+` is set to None")
            dataset = minari.create_dataset_from_buffers(
                dataset_id,
                list(_buffers(cohort, episodes)),
                env,
                **described,
            )
        dataset.storage.update_metadata({_TRUTH: truth})
    except BaseException as error:
        if "already exists" not in str(error):  # then the folder is another process's
            shutil.rmtree(folder, ignore_errors=True)
        raise
    return dataset


def from_minari(dataset: "MinariDataset | str") -> Cohort:
    """Return the cohort that ``to_minari`` saved, or as much of it as a filtered dataset has.

    Args:
        dataset: A Minari dataset, or the id of one in Minari's folder.
    """
    dataset = _loaded(dataset)
    if (truth := dataset.storage.metadata.get(_TRUTH)) is None:
        raise ValueError(f"The dataset {dataset.id} holds no truth, so it is no cohort. Use log_from_minari.")
    env, (episodes, options) = _environment(dataset), _read(dataset)
    log = _log(env, episodes, options)
    if not all(_IDENTITY in own for own in options):
        raise ValueError(f"Episodes of no known person were added to {dataset.id}. Use log_from_minari.")
    if isinstance(log, ShoppingLog):
        weights = np.array([own["weights"] for own in options])
        return shopping_cohort(truth, log, env.task, env.site, weights)
    rewards = np.concatenate([episode.rewards for episode in episodes])
    beliefs = (
        np.concatenate([episode.infos["belief"][:-1] for episode in episodes]) if episodes[0].infos else None
    )
    return belief_cohort(truth, log, env.task, rewards, beliefs)


def log_from_minari(dataset: "MinariDataset | str") -> ShoppingLog | BeliefLog:
    """Return the log of any dataset from one of our environments, whoever collected it.

    Args:
        dataset: A Minari dataset, or the id of one in Minari's folder.
    """
    dataset = _loaded(dataset)
    return _log(_environment(dataset), *_read(dataset))


def _minari() -> Any:
    for needed in ("h5py", "PIL"):
        require(needed, "minari")
    return require("minari", "minari")


def _folder(dataset_id: str) -> Any:
    minari = _minari()
    try:
        minari.dataset.minari_dataset.parse_dataset_id(dataset_id)
    except (ValueError, TypeError):
        raise ValueError(f"A dataset's id must be like 'shopping/softmax-v0', not {dataset_id!r}.") from None
    return minari.storage.get_dataset_path(dataset_id)


def _loaded(dataset: "MinariDataset | str") -> "MinariDataset":
    minari = _minari()
    if not isinstance(dataset, minari.MinariDataset):
        if not (folder := _folder(str(dataset))).exists():
            raise ValueError(f"There is no dataset {dataset} at {folder}.")
        _check_harmless(str(dataset), read_json(folder / _METADATA))
        dataset = minari.load_dataset(dataset)
    return dataset


def _check_harmless(dataset_id: str, metadata: Any) -> None:
    """Minari finds spaces that the metadata lacks by importing the environment and the wrappers that it names."""
    if isinstance(metadata, dict) and all(
        isinstance(metadata.get(f"{of}_space"), str) for of in ("observation", "action")
    ):
        return
    try:
        spec = parse_json(metadata["env_spec"], f"The env_spec of {dataset_id}")
        ours = spec["id"] in _READABLE and spec["entry_point"] == gymnasium.spec(spec["id"]).entry_point
        if ours and not spec["additional_wrappers"]:
            return
    except (KeyError, TypeError):
        pass
    raise ValueError(
        f"The dataset {dataset_id} lacks its spaces, and Minari would import the code that it names to find them. "
        f"It is damaged, or is not from one of {', '.join(_READABLE)}."
    )


def _check_people_known(dataset: "MinariDataset", options: list[Any]) -> None:
    """Minari before 0.6 dropped the episodes' options, and so their people, when it combined datasets."""
    if any(_IDENTITY in own for own in options):
        return
    for part in dataset.storage.metadata.get("combined_datasets", []):
        if (path := _folder(part) / _METADATA).is_file() and _TRUTH in read_json(path):
            raise ValueError(
                f"{dataset.id} has lost whose episodes those of {part} are. Combine its parts again, with Minari 0.6 "
                "or later."
            )


def _buffers(cohort: Cohort, episodes: list[Episode]) -> Iterator[Any]:
    buffer = _minari().data_collector.EpisodeBuffer
    for session, (episode, owner) in enumerate(zip(episodes, identities(cohort.log), strict=True)):
        last = np.arange(len(episode.actions)) == len(episode.actions) - 1
        parts: dict[str, Any] = {
            "observations": episode.observations,
            "actions": episode.actions,
            "rewards": episode.rewards,
            "terminations": last & episode.terminated,
            "truncations": last & (not episode.terminated),
            "infos": {},
            "options": {_IDENTITY: json.dumps(owner)},
        }
        if isinstance(cohort, ShoppingCohort):
            parts["options"]["weights"] = cohort.session_weights[session]
        elif cohort.beliefs is not None:
            start, end = cohort.log.offsets[session : session + 2]
            parts["infos"] = {"belief": np.append(cohort.beliefs[start:end], np.nan)}
        yield buffer(**parts)


def _environment(dataset: "MinariDataset") -> Any:
    """Make the environment by its id: ``recover_environment`` would import whatever the file names."""
    spec = dataset.env_spec
    if spec is None or spec.id not in _READABLE:
        raise ValueError(f"The dataset {dataset.id} is not from one of {', '.join(_READABLE)}.")
    return gymnasium.make(spec.id, **spec.kwargs).unwrapped


def _read(dataset: "MinariDataset") -> tuple[list[Any], list[Any]]:
    """Return the episodes in the order in which they were saved, and the reset options of each."""
    indices = np.sort(dataset.episode_indices).tolist()
    options = [metadata.get("options") or {} for metadata in dataset.storage.get_episode_metadata(indices)]
    if len(indices) == dataset.storage.total_episodes:
        _check_people_known(dataset, options)
    return list(dataset.iterate_episodes(indices)), options


def _log(env: Any, episodes: list[Any], options: list[Any]) -> ShoppingLog | BeliefLog:
    owners = (parse_json(own.get(_IDENTITY, "{}"), "An episode's identity") for own in options)
    return log_of(
        env.task,
        ((own.observations, own.actions, owner) for own, owner in zip(episodes, owners, strict=True)),
    )
