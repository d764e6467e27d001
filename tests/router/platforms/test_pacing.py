"""A call's place in a rate limit."""

from router.platforms.pacing import Limit, Pacer


def test_a_call_keeps_its_place_for_as_long_as_it_is_in_flight():
    pacer, limits = Pacer(), [Limit("chat", 2, 1e-9)]
    with pacer.calling(limits):
        assert not pacer.has_spare(limits)
    assert pacer.has_spare(limits)
