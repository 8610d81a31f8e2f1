"""The sampler, under Optuna's own `study.optimize`."""

import math
import multiprocessing
import pickle
import threading

import optuna
import pytest
from optuna.testing import pytest_samplers as contract

from unicorn.optuna import UnicornSampler


def latency(trial):
    """At best 10, with a cache of 512, 6 threads and no codec."""
    misses = abs(math.log2(trial.suggest_int("cache", 1, 4096, log=True) / 512))
    trial.set_user_attr("misses", misses)
    trial.set_user_attr("note", "words are no event")
    threads, codec = trial.suggest_int("threads", 2, 16, step=2), trial.suggest_categorical("codec", [None, "gz", 3])
    trial.suggest_float("decoy", 0, 1, step=0.1)
    if codec == "gz":
        trial.suggest_float("level", 1, 9)
    return 10 + 5 * misses + (threads - 6) ** 2 + (0 if codec is None else 20)


def optimized(objective, trials, seed=0, **settings):
    study = optuna.create_study(sampler=UnicornSampler(seed), **settings)
    study.optimize(objective, n_trials=trials, catch=[MemoryError])
    return study


def test_it_finds_a_planted_optimum_in_a_mixed_space():
    study = optimized(latency, 35)
    assert (study.best_params["threads"], study.best_params["codec"]) == (6, None)
    assert study.best_value < 11


def test_a_seed_repeats_the_study_and_a_pickled_study_goes_on():
    first, second = optimized(latency, 11), optimized(latency, 11)
    assert [trial.params for trial in first.trials] == [trial.params for trial in second.trials]
    resumed = pickle.loads(pickle.dumps(first))
    resumed.optimize(latency, n_trials=2)
    assert len(resumed.get_trials(states=[optuna.trial.TrialState.COMPLETE])) == 13


def test_it_maximizes_up_to_the_edge_of_a_crash():
    def throughput(trial):
        if (batch := trial.suggest_int("batch", 1, 100)) > 64:
            raise MemoryError
        return batch

    assert optimized(throughput, 30, direction="maximize").best_params == {"batch": 64}


def test_two_objectives_give_trials_on_the_front():
    def costs(trial):
        x, waste = trial.suggest_float("x", 0, 1), trial.suggest_float("waste", 0, 1)
        return 1 + x + waste, 2 - x + waste

    study = optimized(costs, 20, directions=["minimize", "minimize"])
    assert sum(trial.params["waste"] < 0.05 for trial in study.trials[10:]) >= 7


def test_a_study_goes_on_after_its_space_is_exhausted():
    study = optimized(lambda trial: trial.suggest_int("x", 0, 1), 6)
    assert sorted(trial.params["x"] for trial in study.trials) == [0, 0, 0, 1, 1, 1]


def bowl(trial):
    return (trial.suggest_int("x", 0, 11) - 7) ** 2 + (trial.suggest_int("y", 0, 11) - 3) ** 2


def assert_distinct(trials):
    points = [tuple(trial.params.values()) for trial in trials]
    assert len(set(points)) == len(points)


def test_trials_that_are_asked_for_before_a_tell_differ():
    study = optimized(bowl, 9)
    trials = [study.ask() for _ in range(4)]
    for name in "xy":  # each has only a part of its parameters when the next one is sampled
        for trial in trials:
            trial.suggest_int(name, 0, 11)
    assert_distinct(study.trials)


def test_so_do_the_very_first():
    study = optuna.create_study(sampler=UnicornSampler(0))
    for trial in (study.ask() for _ in range(6)):
        trial.suggest_int("x", 0, 2), trial.suggest_categorical("y", [None, "a"])
    assert_distinct(study.trials)


def test_threads_get_different_points():
    study, together = optimized(bowl, 9), threading.Barrier(3)
    study.optimize(lambda trial: bowl(trial) + 0 * together.wait(60), n_trials=6, n_jobs=3)
    assert_distinct(study.trials)


def work(storage, together):
    study = optuna.load_study(study_name="shared", storage=storage, sampler=UnicornSampler(0))
    study.optimize(lambda trial: 0 * together.wait(60) + bowl(trial), n_trials=4)


@pytest.mark.slow
def test_processes_with_one_seed_that_sample_at_the_same_moment_get_different_points(tmp_path):
    storage, context = f"sqlite:///{tmp_path}/study.db", multiprocessing.get_context("fork")
    study, together = optimized(bowl, 9, study_name="shared", storage=storage), context.Barrier(3)
    workers = [context.Process(target=work, args=(storage, together)) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert len(study.get_trials(states=[optuna.trial.TrialState.COMPLETE])) == 21
    assert_distinct(study.trials)


@pytest.mark.parametrize("error", [optuna.TrialPruned, MemoryError])
@pytest.mark.parametrize("is_early", [False, True], ids=["after all parameters", "after the first"])
def test_it_moves_on_from_a_trial_that_did_not_complete(error, is_early):
    def objective(trial):
        if not is_early:
            bowl(trial)
        if trial.suggest_int("x", 0, 11) >= 7:
            raise error
        return bowl(trial)

    study = optimized(objective, 24)
    assert_distinct([trial for trial in study.trials if len(trial.params) == 2])
    assert study.best_params == {"x": 6, "y": 3}


def test_a_value_of_minus_one_is_a_value():
    study = optuna.create_study(sampler=UnicornSampler(0))
    study.enqueue_trial({"x": 7, "y": 3})
    study.optimize(lambda trial: 2 * bowl(trial) - 1, n_trials=8)
    assert study.sampler._search._runs.ended_well.all()


def memory(trial):
    return [trial.params["x"] + trial.params["y"] - 6]


@pytest.mark.parametrize("by_function", [False, True], ids=["set_constraint", "constraints_func"])
def test_it_finds_the_best_that_meets_a_constraint(by_function):
    def objective(trial):
        value = bowl(trial)
        if not by_function:
            trial.set_constraint("memory", *memory(trial))
        return value

    sampler = UnicornSampler(0, constraints_func=memory if by_function else None)
    study = optuna.create_study(sampler=pickle.loads(pickle.dumps(sampler)))
    study.optimize(objective, n_trials=18)
    assert study.best_params == {"x": 5, "y": 1}


@pytest.mark.parametrize("violation", [lambda x: 0, lambda x: 1, lambda x: x + 1, lambda x: math.inf if x > 5 else -1])
def test_a_constraint_may_be_constant_never_met_or_infinite(violation):
    study = optuna.create_study(sampler=UnicornSampler(0, constraints_func=lambda t: [violation(t.params["x"])]))
    study.optimize(bowl, n_trials=10)
    for _ in range(2):
        bowl(study.ask())
    assert_distinct(study.trials)


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_enqueued_trials_and_infinite_values_are_taken_in():
    study = optuna.create_study(sampler=UnicornSampler(0))
    for params in ({"x": 7, "y": 3}, {"x": 50, "y": 0}, {"x": 1}):
        study.enqueue_trial(params)
    study.optimize(lambda trial: math.inf if bowl(trial) > 40 else bowl(trial), n_trials=12)
    assert study.best_trial.number == 0
    assert_distinct(study.trials)


def test_every_kind_of_range_is_searched_and_none_is_drawn_at_random():
    def objective(trial):
        values = [
            trial.suggest_float("a", 0.1, 0.7, step=0.2),
            trial.suggest_float("b", 1e-10, 0.3, log=True),
            trial.suggest_float("c", -0.3, 1e-3),
            trial.suggest_int("d", -7, 13, step=5),
            trial.suggest_int("e", 3, 2**40, log=True),
        ]
        assert trial.number == 0 or trial.params == trial.relative_params
        return sum(math.asinh(value) for value in values)

    for direction in ("minimize", "maximize"):
        optimized(objective, 10, direction=direction)


@pytest.mark.slow
class TestOptunasContract(
    contract.BasicSamplerTestCase, contract.RelativeSamplerTestCase, contract.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return UnicornSampler


@pytest.mark.slow
def test_a_pruner_that_splits_the_study_repeats_no_point():
    def objective(trial):
        for step in range(1, 10):
            trial.report(bowl(trial) + 9 / step, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return bowl(trial)

    study = optimized(objective, 30, study_name="split", pruner=optuna.pruners.HyperbandPruner(max_resource=9))
    assert study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    assert_distinct(study.trials)
    assert study.best_value <= 1


@pytest.mark.slow
def test_batches_for_two_objectives_keep_to_a_constraint():
    study = optuna.create_study(sampler=UnicornSampler(0), directions=["minimize", "minimize"])
    for _ in range(7):
        batch = [(t, t.suggest_float("x", 0, 1), t.suggest_float("y", 0, 1)) for t in (study.ask() for _ in range(3))]
        for trial, x, y in batch:
            trial.set_constraint("floor", 0.6 - y)
            study.tell(trial, [1 + x + y, 2 - x + y])
    assert_distinct(study.trials)
    assert sum(0.6 <= trial.params["y"] < 0.7 for trial in study.trials[9:]) >= 6
