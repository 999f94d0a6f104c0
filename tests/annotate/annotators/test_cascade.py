import asyncio
import math
import random

import pytest

from mulligan.annotate import corpus
from mulligan.annotate.annotators.cascade import (
    BandTally,
    CascadeCase,
    ScoredLabel,
    choose,
    cross_validate,
    plan_cascade,
)
from mulligan.annotate.thresholds import rescaled, save_threshold
from mulligan.core.findings import FailureMode, Mark, Review
from mulligan.core.scores import Scored
from mulligan.core.usage import Usage
from tests.annotate.labelled import labelled_setup
from tests.builders import conversation, user
from tests.stores import open_store

# By a conversation's number modulo 4. The cheap annotator cannot tell the middle two apart.
PRESENT, CHEAP = [False, False, True, True], [0.05, 0.3, 0.3, 0.9]


class Fake:
    edition, batch = "1", 1

    def __init__(self, name, scores, price):
        self.name, self.scores, self.asked, self.failing = name, scores, [], set()
        self.usage = Usage(calls=1, known_cost=price)

    async def score(self, conversations):
        (id,) = [each.id for each in conversations]
        self.asked.append(id)
        if id in self.failing:
            return [Scored(conversation=id, unscored="no answer", retry=True, usage=self.usage)]
        return [Scored(conversation=id, scores={1: self.scores[int(id) % 4]}, usage=self.usage)]


class World:
    """80 conversations, of which the first 40 are labelled and scored by both."""

    def __init__(self, store):
        chats = [conversation(user("Hello"), id=str(n)) for n in range(80)]
        modes = {str(n): ["Rude"] * PRESENT[n % 4] for n in range(40)}
        self.setup = labelled_setup(store, chats, modes)
        self.cheap, self.strong = Fake("cheap", CHEAP, 0.01), Fake("strong", [0, 0, 1, 1], 1)
        for fake in self.cheap, self.strong:
            scored = [(each, asyncio.run(fake.score([each]))[0]) for each in chats[:40]]
            store.scores.save(fake.name, 1, fake.edition, scored)
            fake.asked.clear()

    async def start_annotator(self, name, setup):
        return getattr(self, name)

    def start(self, recall=None, budget=None):
        return plan_cascade(self.cheap, self.strong, self.setup, recall=recall, budget=budget)

    def run(self, **goal):
        annotator, _ = self.start(**goal)
        job = corpus.CorpusJob(self.setup, annotator)
        asyncio.run(job.run(4))
        return job.report, {
            s.conversation: s for s in self.setup.store.scores.of(annotator.name, 1)
        }


@pytest.fixture
def world(monkeypatch):
    with open_store(create=True) as store:
        world = World(store)
        monkeypatch.setattr(corpus, "start_annotator", world.start_annotator)
        yield world


def test_the_plan_is_free_and_says_what_the_run_then_does(world):
    _, plan = world.start(recall=0.9)
    assert not world.cheap.asked + world.strong.asked
    assert (plan.share, plan.expected.recall, plan.cheap_alone.recall) == (0.5, 1, 0.5)
    report, scored = world.run(recall=0.9)
    assert report.usage.known_cost == pytest.approx(plan.cost) == 20.4
    assert sorted(world.strong.asked) == [str(n) for n in range(40, 80) if n % 4 in (1, 2)]
    assert [scored[str(n)].scores[1] for n in range(40, 44)] == [0.05, 0, 1, 0.9]


def test_a_small_budget_narrows_the_band_and_the_missed_target_is_said(world):
    _, plan = world.start(recall=0.9, budget=5)
    assert (plan.share, plan.expected.recall) == (0, 0.5)
    assert "The target recall of 90% is not expected within the budget." in plan.lines()
    assert world.start(budget=30)[1].expected.f1 == 1
    assert "not expected to cover" in world.start(budget=0.1)[1].lines()[-1]


def test_where_the_strong_one_fails_it_is_unscored_and_only_that_is_bought_again(world):
    world.strong.failing = {"41"}
    _, scored = world.run()
    assert (scored["41"].scores, scored["41"].unscored) == ({}, "strong: no answer")
    world.strong.failing, world.strong.asked, world.cheap.asked = set(), [], []
    assert world.run()[1]["41"].scores == {1: 0}
    assert (world.cheap.asked, world.strong.asked) == ([], ["41"])


def test_scores_of_an_older_edition_cannot_plan_it(world, cli):
    world.cheap.edition = "2"
    refused = cli("annotate", "--with", "cheap", "--unsure-to", "strong", code=2)
    assert "mulligan annotate --with cheap" in refused.err


def test_the_command_shows_the_plan(world, cli):
    command = "annotate", "--with", "cheap", "--unsure-to", "strong", "--dry-run"
    assert "50% of conversations sent on" in cli(*command).out
    assert cli(*command, "--json").json["cascade"]["expected"]["recall"] == 1


def test_a_band_that_fits_noise_is_not_credited_for_it():
    draw, gaps = random.Random(1).random, []
    for _ in range(10):
        labels = [ScoredLabel(draw() < 0.4, draw(), draw()) for _ in range(30)]
        cases = [CascadeCase([label], [label.cheap]) for label in labels]
        fitted = BandTally().add(cases, choose(cases, None, 1))
        gaps.append(fitted.quality.f1 - cross_validate(cases, None, 1).quality.f1)
    assert sum(gaps) / len(gaps) > 0.05


def test_rates_warn_that_the_strong_annotator_saw_no_random_sample(world, cli):
    assert "no random sample" not in cli("modes", "list", "--annotator", "strong").err
    world.run()
    assert "no random sample" in cli("modes", "list", "--annotator", "strong").err
    assert "no random sample" not in cli("modes", "list", "--annotator", "cheap > strong").err


def test_saved_thresholds_decide_in_the_plan_and_in_the_scores(world):
    store = world.setup.store
    world.strong.name, world.strong.scores = "shy", [0, 0.1, 0.2, 0.2]
    for each in store.conversations:
        store.scores.save("shy", 1, "1", [(each, asyncio.run(world.strong.score([each]))[0])])
    edition = world.start()[0].edition
    save_threshold(store, "cheap", 1, 0.3)
    save_threshold(store, "shy", 1, 0.2)
    cascade, plan = world.start()
    assert cascade.edition != edition
    assert (plan.cheap_alone.recall, plan.strong_alone.f1, plan.expected.f1) == (1, 1, 1)
    assert plan.thresholds == {"cheap": {"Rude": 0.3}, "shy": {"Rude": 0.2}}
    assert 'cheap: "Rude" 0.3' in "".join(plan.lines())
    scored = world.run()[1]
    assert [scored[str(n)].scores[1] >= 0.5 for n in range(40, 44)] == PRESENT
    assert {each.scores[1] for each in store.scores.of("cheap", 1)} == set(CHEAP)


@pytest.mark.parametrize("threshold", [1e-9, 0.3, 0.5, 0.7, 1])
def test_rescaling_keeps_each_side_of_the_threshold(threshold):
    below = math.nextafter(threshold, 0)
    assert 0 == rescaled(0, threshold) < rescaled(below, threshold) < 0.5
    assert 0.5 <= rescaled(threshold, threshold) <= rescaled(1, threshold) == 1


def test_the_plan_leaves_out_the_labels_of_its_own_models(world, cli):
    def labelled_by(by, present):
        for n in range(40):
            review = Review(conversation=str(n), by=by, steps=1, sample="random")
            marks = [(Mark(step=1, reason="wrong"), FailureMode(name="Rude"))] * present[n % 4]
            world.setup.store.findings.file_review(review, marks)

    labelled_by("labels:test", [False, False, False, True])
    labelled_by("model:openai:strong", PRESENT)
    plan = world.start()[1]
    assert (plan.strong_alone.precision, plan.cheap_alone.f1, plan.share) == (0.5, 1, 0)
    assert "Left out: the labels of model:openai:strong." in plan.lines()

    for n in range(40):
        stopped = Review(conversation=str(n), by="labels:test", steps=1, failure="Stopped.")
        world.setup.store.findings.file_review(stopped, [])
    command = "annotate", "--with", "cheap", "--unsure-to", "strong", "--dry-run"
    assert "--reviewer model:openai:strong" in cli(*command, code=2).err
    named = cli(*command, "--reviewer", "openai:strong").out
    assert "strong alone: recall 100%, precision 100%" in named
    assert "agreement, not accuracy" in named
