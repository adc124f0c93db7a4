"""A hill climber for the job shop."""

import random


def climb(shop, run):
    rng, order, best = random.Random(run.seed), shop.order(), float("inf")
    makespan = run.wrap(shop.makespan)
    rng.shuffle(order)
    while True:
        changed = order.copy()
        changed.insert(rng.randrange(len(order)), changed.pop(rng.randrange(len(order))))
        value = makespan(changed)
        if value < best:
            run.report(value, solution=shop.schedule(changed))
        if value <= best:
            order, best = changed, value
