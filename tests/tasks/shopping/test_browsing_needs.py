"""A goal, features and a link's what-if settle on the browsing reward, or are refused before anything is fitted."""

import pytest

import revealed
from revealed.logs.options import LogOptions
from revealed.tasks.shopping import TASK

NEEDS = [{"goal": "home"}, {"features": {"seen": lambda history: history.counts}}]
OTHERS = [{"reward": "satiation"}, {"method": "grid"}, {"model": "softmax"}]


@pytest.mark.parametrize("need", NEEDS)
def test_a_need_settles_the_reward(need):
    assert TASK.FitSettings(**need).reward == "browsing"


@pytest.mark.parametrize("other", OTHERS)
@pytest.mark.parametrize("need", NEEDS)
def test_another_reward_is_refused(need, other):
    with pytest.raises(ValueError, match="Only the browsing reward"):
        TASK.FitSettings(**need, **other)


def test_so_it_is_with_a_what_if_about_a_link_but_not_about_a_page(tmp_path):
    revealed.simulate_shopping(people=3).log.to_frame().to_csv(path := tmp_path / "log.csv", index=False)

    def reward(question, **options):
        asked = TASK.Questions(what_if=[question])
        return TASK.prepare([path], LogOptions(), TASK.FitSettings(**options), asked).settings.reward

    assert (reward("home>cart=2"), reward("cart=2")) == ("browsing", None)
    with pytest.raises(ValueError, match="that a link's --what-if needs"):
        reward("home>cart=2", reward="satiation")
