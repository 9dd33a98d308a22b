"""Decides whether concurrent calls on one register are linearizable."""

from typing import NamedTuple

ANY = object()


class Call(NamedTuple):
    """At one moment between `start` and `end`, the register held `found` and was left at `left`.

    A read has both equal, a blind write finds ANY, and a compare-and-set has two values.
    """

    start: int
    end: int
    found: object
    left: object


def successors(possible, pending):
    """All that can follow from the (value, calls applied) pairs by applying more pending calls."""
    reached, fresh = set(possible), list(possible)
    while fresh:
        value, applied = fresh.pop()
        for call in pending - applied:
            after = (call.left, applied | {call})
            if call.found in (ANY, value) and after not in reached:
                reached.add(after)
                fresh.append(after)
    return reached


def first_violation(calls, initial=None):
    """The first call by whose end no order of the calls explains the results, or None."""
    events = [(call.start, False, call) for call in calls]
    events += [(call.end, True, call) for call in calls]
    possible, pending = {(initial, frozenset())}, set()
    for _, is_end, call in sorted(events, key=lambda event: event[:2]):
        if not is_end:
            pending.add(call)
            continue
        possible = {(value, applied - {call}) for value, applied in successors(possible, pending)
                    if call in applied}
        pending.remove(call)
        if not possible:
            return call
    return None
