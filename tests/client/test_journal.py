from hypothesis import given
from hypothesis import strategies as st

from incumbent.journal import Journal
from incumbent.reader import Events, Reader, segments
from incumbent_proto.messages import EVENT

STEPS = st.one_of(
    st.tuples(st.just("events"), st.integers(0, 2), st.integers(1, 3000)),
    st.tuples(st.just("message"), st.just(0), st.integers(0, 100_000)),
    st.just(("read", 0, 0)),
)


@given(st.lists(STEPS, max_size=25))
def test_a_reader_gets_everything_once_wherever_it_pauses(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("journal")
    journal, reader = Journal(folder, "owner", preface=False), Reader()
    traces, written, read = [journal.trace() for _ in range(3)], [], []
    for step, which, size in [*steps, ("read", 0, 0)]:
        if step == "message":
            written.append(bytes([size % 251]) * size)
            journal.message(written[-1])
        for _ in range(size * (step == "events")):
            written.append((traces[which].run, traces[which].count, (len(written), 1, 2, 3)))
            journal.event(traces[which], *written[-1][2])
        for paths in segments(folder).values() if step == "read" else ():
            for item in (item for path in paths for item in reader.read(path)):
                if isinstance(item, Events):
                    read += [(item.run, *each) for each in enumerate(EVENT.iter_unpack(item.packed), item.first)]
                else:
                    read.append(item)
            reader.discard(paths)
    journal.close()
    assert read == written
