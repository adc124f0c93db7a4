import sys
from contextlib import suppress
from itertools import count

import pytest

from incumbent import Budget, Run
from incumbent.recording import hot_path, journal
from incumbent.recording.journal import Journal
from incumbent.recording.reader import Drain, PackedEvents
from incumbent_proto import pb
from incumbent_proto.events import unpack_events

START = {"experiment": "e", "instance": {"sense": pb.SENSE_MIN}}


def interrupt_once(action, moment):
    """Raise KeyboardInterrupt at one of the moments at which Python looks for signals. False if there are fewer."""
    moments = count()

    def profile(frame, event, _):
        is_ours = frame.f_code.co_filename in (hot_path.__file__, journal.__file__)
        if is_ours and event in ("call", "c_return") and next(moments) == moment:
            raise KeyboardInterrupt

    sys.setprofile(profile)
    try:
        with suppress(KeyboardInterrupt):
            action()
            return False
    finally:
        sys.setprofile(None)
    return True


@pytest.mark.parametrize("step", ["an event", "another run's event", "a message", "a new segment"])
def test_ctrl_c_at_any_moment_leaves_the_journal_sound(tmp_path, step):
    for moment in count():
        folder = tmp_path / str(moment)
        written, drain = Journal(folder, "0" * 16, preface=False), Drain(folder)
        run, other = (Run(written, pb.Start(**START), Budget()) for _ in range(2))
        function = run.wrap(lambda x: x)
        function(3.0)
        actions = {
            "an event": lambda: function(2.0),
            "another run's event": lambda: other.report(2.0),
            "a message": lambda: written.message(b"short"),
            "a new segment": lambda: written.message(b"long" * 50_000),
        }
        was_interrupted = interrupt_once(actions[step], moment)
        function(1.0)
        packed = b"".join(
            item.packed for item in drain.items() if isinstance(item, PackedEvents) and item.run == run.id
        )
        written.close()
        assert [event.objective for event in unpack_events(packed)] in ([3, 1], [3, 2, 1]), moment
        if not was_interrupted:
            break
    assert moment > 3
