"""What comes with a message that matches a search."""

from router.history import matches
from router.history.lines import MAX_LINES, Line, Wanted


def line(number, thread="", text="talk", reply_to=""):
    return Line(str(number), number, thread, "Kim", "", text, reply_to)


def numbers(reading):
    return [int(each.message_id) for each in reading.lines]


def test_a_match_in_a_long_thread_brings_its_start_its_neighbours_and_its_end():
    lines = [line(0), line(1), *(line(number, thread="1") for number in range(2, 30)), line(30)]
    reading = matches.in_context(lines, {"10"}, "")
    assert numbers(reading) == [1, 8, 9, 10, 11, 12, 13, 27, 28, 29] and reading.after_skips == ["8", "27"]


def test_a_reply_that_matches_brings_the_message_that_it_quotes():
    assert numbers(matches.in_context([*map(line, range(9)), line(9, reply_to="2")], {"9"}, "")) == [2, 7, 8, 9]


def test_context_does_not_take_a_reading_past_its_limit():
    lines = [line(number) for number in range(MAX_LINES * 2)]
    assert matches.in_context(lines, {each.message_id for each in lines[::3]}, "").lines == lines[MAX_LINES:]


def test_each_word_must_match_and_a_bar_gives_a_choice():
    wanted = Wanted(0, 9, ("use", "Mongo|postgres|"))
    texts = ("use MongoDB", "use Postgres", "use it", "Postgres")
    assert [wanted.matches(line(1, text=text)) for text in texts] == [True, True, False, False]
