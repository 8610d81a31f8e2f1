"""Logs with planted effects of x on y. Each system draws its variables, obeying `do`; u and v stay hidden."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from unicorn.data.sample import Sample
from unicorn.estimation.method import choose_method
from unicorn.estimation.terms import Arm, Condition, Contrast
from unicorn.graph.admg import Admg


def graph_of(text):
    """`x>y` is an arrow and `x~y` a hidden cause."""
    edges = text.split()
    arrows, hidden = (frozenset(tuple(edge.split(sign)) for edge in edges if sign in edge) for sign in ">~")
    return Admg(tuple(sorted({name for edge in arrows | hidden for name in edge})), arrows, hidden)


def coin(rng, logit):
    return (rng.random(len(logit)) < expit(logit)).astype(float)


def skewed(rng, n, do):
    a, b, c = rng.normal(size=(3, n))
    x = do("x", coin(rng, a + 0.7 * a * b - 0.5 * np.abs(c)))
    return {
        "a": a,
        "b": b,
        "c": c,
        "x": x,
        "y": np.exp(2 + 0.4 * a + 0.3 * a * b * 0.5 + np.sin(c) / 2 - 0.4 * x + 0.4 * rng.normal(size=n)),
    }


def dose(rng, n, do):
    a = rng.normal(size=n)
    x = do("x", 5 + 0.8 * a + rng.normal(size=n))
    return {"a": a, "x": x, "y": 10 * np.tanh(x - 5) + 2 * a**2 + a * x + (1 + np.abs(a)) * rng.normal(size=n)}


def knee(rng, n, do):
    """Flat, until a queue builds up. There is little noise to hide behind."""
    a = rng.normal(size=n)
    x = do("x", 5 + 0.5 * a + rng.normal(size=n))
    return {"a": a, "x": x, "y": 10 + 8 * np.maximum(x - 5.5, 0) + 2 * a + 0.5 * rng.normal(size=n)}


def hosts(rng, n, do):
    a = rng.integers(9, size=n)
    slowness = np.array([3, -2, 0, 5, -4, 1, 2, -1, 4])[a]
    x = do("x", np.clip(np.round(1.5 + 0.15 * slowness + rng.normal(size=n)), 0, 3))
    return {"a": a * 1.0, "x": x, "y": (20 + 2 * slowness) / (1 + x) + 2 * rng.standard_t(4, n)}


def chain(rng, n, do):
    x = do("x", coin(rng, np.zeros(n)))
    m = 0.5 * x + rng.normal(size=n)
    return {"x": x, "m": m, "y": 4 * m + 0.5 * m**2 + 12 * rng.normal(size=n)}


def front_door(rng, n, do):
    u, a = rng.normal(size=(2, n))
    x = do("x", u + 0.5 * a + rng.normal(size=n))
    m = np.exp(0.25 * x + 0.2 * a + 0.4 * rng.normal(size=n))
    return {"a": a, "x": x, "m": m, "y": 10 * np.sqrt(m) * (1 + 0.2 * u) + a + rng.normal(size=n)}


def spread(rng, n, do):
    """The treatment leaves the mediator's mean alone."""
    u = rng.normal(size=n)
    x = do("x", coin(rng, u))
    m = (1 + 0.4 * x) * rng.normal(size=n)
    return {"x": x, "m": m, "y": 2 * m**2 + 3 * u + rng.normal(size=n)}


def napkin(rng, n, do):
    u, v = rng.normal(size=(2, n))
    w = u + v + 0.7 * rng.normal(size=n)
    z = 0.4 * w + rng.normal(size=n)
    x = do("x", coin(rng, 1.2 * u + 0.6 * z))
    return {"w": w, "z": z, "x": x, "y": (10 + 3 * v) * (1 - 0.3 * x) + rng.normal(size=n)}


def sequence(rng, n, do):
    """The second treatment reacts to what the first did."""
    u = rng.normal(size=n)
    x = do("x", coin(rng, np.zeros(n)))
    m = x + u + rng.normal(size=n)
    z = do("z", coin(rng, m - 0.5))
    return {"x": x, "m": m, "z": z, "y": 2 * x - 3 * z + x * z + m + 2 * u + rng.normal(size=n)}


class Case(NamedTuple):
    system: object
    edges: str
    contrast: Contrast
    unordered: str = ""

    def draw(self, rows, seed, **settings):
        def do(name, natural):
            return np.full(rows, float(settings[name])) if name in settings else natural

        return self.system(np.random.default_rng(seed), rows, do)

    def truth(self):
        worlds = [(sign, self.draw(10**6, 0, **settings)) for sign, settings in self.contrast.arms]
        return sum(sign * self.contrast.response(world)[self.contrast.selects(world)].mean() for sign, world in worlds)

    def estimate(self, rows, seed, is_certain=True):
        method = choose_method(graph_of(self.edges), self.contrast, is_certain=is_certain)
        return method.estimate(Sample(self.draw(rows, seed), frozenset(self.unordered)), np.random.default_rng(seed))


def effect(start, end):
    return Contrast("y", (Arm(-1, {"x": start}), Arm(1, {"x": end})))


def under(*given, below=None, **settings):
    event = None if below is None else Condition("y", "<", below)
    return Contrast("y", (Arm(1, settings),), tuple(Condition(*condition) for condition in given), event)


SKEWED, DOSE, FRONT_DOOR = "a>x b>x c>x a>y b>y c>y x>y", "a>x a>y x>y", "a>x a>m a>y x>m m>y x~y"
ADJUSTED = {
    "skewed": Case(skewed, SKEWED, effect(0, 1)),
    "skewed, a probability": Case(skewed, SKEWED, under(below=5, x=1)),
    "skewed, in a range": Case(skewed, SKEWED, under(("a", ">", 0.5), x=0)),
    "dose": Case(dose, DOSE, effect(4, 6.5)),
    "dose, a probability": Case(dose, DOSE, under(below=3, x=5)),
    "knee": Case(knee, DOSE, effect(5, 6.5)),
    "knee, a probability": Case(knee, DOSE, under(below=15, x=6)),
    "hosts": Case(hosts, DOSE, effect(0, 3), "a"),
    "chain": Case(chain, "x>m m>y", effect(0, 1)),
}
GENERAL = {
    "front door": Case(front_door, FRONT_DOOR, effect(-1, 1)),
    "front door, a probability": Case(front_door, FRONT_DOOR, under(below=10, x=1)),
    "front door, given the mediator": Case(front_door, FRONT_DOOR, under(("m", ">", 1.2), x=0.5)),
    "spread": Case(spread, "x>m m>y x~y", effect(0, 1)),
    "napkin": Case(napkin, "w>z z>x x>y w~x w~y", effect(0, 1)),
    "sequence": Case(sequence, "x>m m>z x>y z>y m>y m~y", under(x=1, z=0)),
    "tail": Case(dose, DOSE, under(("y", ">", 5), x=5)),
}
