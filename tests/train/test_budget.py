import pytest
from train import samples
from train.runs import Notes

from lookdown.models.specialists.two_scale_encoder import TwoScaleEncoder
from lookdown.train.engine.schedule import Clock
from lookdown.train.engine.stepping import Stepper


@pytest.mark.parametrize("recipe", ["head", "coca"])
@pytest.mark.parametrize(("seconds_each", "is_kept"), [(1, True), (5, False)])
def test_a_slow_encoder_keeps_the_budget_or_says_so_at_once(
    train, tmp_path, monkeypatch, recipe, seconds_each, is_kept
):
    data, val = (samples.land_questions(tmp_path / name, (200, 3, 3)) for name in ("data", "val"))
    clock, notes, encoded, features = Clock(), Notes(), [], TwoScaleEncoder.features

    def slowly(encoder, view):
        encoded.append(any("cannot be kept" in message for message in notes.said))
        clock.go_on_from(clock.seconds + seconds_each)
        return features(encoder, view)

    monkeypatch.setattr(TwoScaleEncoder, "features", slowly)
    step = Stepper.step
    monkeypatch.setattr(Stepper, "step", lambda *given: clock.go_on_from(clock.seconds + 3) or step(*given))
    trained = train(recipe, tmp_path / "out", data, val=val, minutes=2, clock=clock, watcher=notes)
    assert (trained.minutes < 2.1) == is_kept
    assert encoded[6] == encoded[-1] == (not is_kept)
