import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from lookdown.answer import calibration
from lookdown.train.engine.history import History
from lookdown.train.engine.schedule import Position, Schedule


class StoppedClock:
    def __init__(self, budget=float("inf"), seconds=0.0):
        self.budget, self.seconds = budget, seconds


def simulate(schedule, clock, step_seconds, validation_seconds):
    rates, validated = [], []
    while not schedule.finished:
        rates.append(schedule.rate)
        clock.seconds += (seconds := step_seconds(clock.seconds))
        schedule.stepped(seconds)
        if schedule.validation_is_due():
            clock.seconds += validation_seconds
            schedule.validated(validation_seconds)
            validated.append(len(rates))
    return rates, validated


@given(st.floats(0.2, 2), st.floats(0.3, 3), st.floats(0, 60), st.floats(0, 200))
def test_a_budget_is_met_though_the_machine_changes_pace(step, later, validation, preparing):
    clock = StoppedClock(600, preparing)
    schedule = Schedule(10**9, clock, Position())
    rates, validated = simulate(schedule, clock, lambda now: step * (later if now > 300 else 1), validation)
    assert 570 < clock.seconds <= 600
    assert validated[-1] == len(rates)
    assert max(rates) == 1 and rates[-1] < 0.1


@given(st.integers(1, 300), st.floats(0.001, 100))
def test_steps_do_not_depend_on_the_clock(steps, seconds):
    runs = [
        simulate(Schedule(steps, clock := StoppedClock(), Position()), clock, lambda _, s=s: s, s)
        for s in (1, seconds)
    ]
    rates, validated = runs[0]
    assert runs[0] == runs[1]
    assert len(rates) == validated[-1] == steps and min(rates) > 0


def test_a_run_with_minutes_to_spare_ends_early():
    clock = StoppedClock(600)
    assert len(simulate(Schedule(50, clock, Position()), clock, lambda _: 0.1, 1)[0]) == 50


def test_a_long_curve_is_thinned_without_changing_its_mean():
    history = History()
    for loss in range(3200):
        history.add_loss(loss)
    assert len(history.losses) <= 400 and np.mean(history.losses) == pytest.approx(3199 / 2)


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = 3 * random.normal(size=(20_000, 3))
    confidence = softmax(logits, axis=1).max(1)
    right = random.random(len(logits)) < confidence
    assert calibration.fit_temperature(4 * logits, right) == pytest.approx(4, rel=0.1)
    sure = confidence >= calibration.sure_from(confidence, right, range(len(right)))
    assert 0.95 <= right[sure].mean() < 0.96
    assert calibration.sure_from(confidence, np.zeros_like(right), range(len(right))) > confidence.max()
    assert calibration.sure_from(np.full(30, 0.9999), np.ones(30, bool), range(30)) == 0.7
