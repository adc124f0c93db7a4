import random
import tarfile
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incumbent import Budget, Run
from incumbent.recording import segments
from incumbent.recording.hot_path import Tracker
from incumbent.recording.journal import Journal
from incumbent.recording.reader import Drain, Fault, PackedEvents, Reader
from incumbent_proto import pb
from incumbent_proto.events import EVENT
from support import ROOT

STEPS = st.one_of(
    st.tuples(st.just("events"), st.integers(0, 2), st.integers(1, 3000)),
    st.tuples(st.just("message"), st.just(0), st.integers(0, 100_000)),
    st.just(("read", 0, 0)),
)


def flat(items):
    """Each message, and each event with its run and number."""
    found = []
    for item in items:
        if isinstance(item, PackedEvents):
            found += [(item.run, *each) for each in enumerate(EVENT.iter_unpack(item.packed), item.first)]
        else:
            found.append(item)
    return found


def contents(folder):
    """What an ended writer has left, with events as their bytes, and whether anything is said to be lost."""
    ((writer, listed),) = segments.listing(folder).items()
    items = list(Reader(folder, writer, is_alone=False).read(listed, ended=True))
    sound = flat(item for item in items if not isinstance(item, Fault))
    faults = [item for item in items if isinstance(item, Fault)]
    return [item if isinstance(item, bytes) else (*item[:2], EVENT.pack(*item[2])) for item in sound], faults


def write_runs(folder):
    journal = Journal(folder, "0" * 16, preface=False)
    for number in range(70):
        with Run(journal, pb.Start(experiment="e", instance={"sense": pb.SENSE_MIN}), Budget()) as run:
            for step in range(number * 3):
                run.report(-step, evaluations=step, solution=[step] * 40)
    journal.close()


def unpack_first_format(folder):
    with tarfile.open(ROOT / "tests/stored/0.1.0-study.tar.xz") as packed:
        for member in packed:
            if member.name.endswith(".segment"):
                (folder / member.name.rpartition("/")[2]).write_bytes(packed.extractfile(member).read())


def zeroed_sector(data, rng, used):
    at = rng.randrange(used) // 512 * 512
    return data[:at] + bytes(512) + data[at + 512 :]


def cut(data, rng, used):
    return data[: rng.choice([0, 5, rng.randrange(used), rng.randrange(used)])]


def flipped_bit(data, rng, used):
    at = rng.choice([rng.randrange(32), rng.randrange(used)])
    return data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]


def noise(data, rng, used):
    at = rng.randrange(used)
    return data[:at] + rng.randbytes(300) + data[at + 300 :]


@pytest.mark.parametrize(
    ("write", "harm"),
    [
        *((write_runs, harm) for harm in (zeroed_sector, cut, flipped_bit, noise)),
        *((unpack_first_format, harm) for harm in (zeroed_sector, cut)),
    ],
)
def test_damage_never_gives_a_wrong_number_and_never_loses_in_silence(tmp_path, write, harm):
    write(tmp_path)
    (whole, faults), rng, losses = contents(tmp_path), random.Random(1), 0
    assert not faults
    for _ in range(120):
        path = rng.choice(sorted(tmp_path.glob("*.segment")))
        data = path.read_bytes()
        damaged = harm(data, rng, len(data.rstrip(b"\0")))
        if damaged[:7] == b"INCJRNL" and b"3" <= damaged[7:8] <= b"9":
            continue  # That is how a later format starts.
        path.write_bytes(damaged)
        found, faults = contents(tmp_path)
        path.write_bytes(data)
        assert set(found) <= set(whole)
        if found != whole:
            losses += 1
            assert any(fault.loses_results and fault.path == path for fault in faults)
    assert losses > 30


def test_reading_goes_on_after_a_lost_sector(tmp_path):
    write_runs(tmp_path)
    whole, _ = contents(tmp_path)
    path = min(tmp_path.glob("*.segment"))
    data = path.read_bytes()
    path.write_bytes(data[:1024] + bytes(512) + data[1536:])
    found, _ = contents(tmp_path)
    assert 0 < len(whole) - len(found) < 20


@pytest.mark.parametrize("place", [0, 1, -1])
def test_a_segment_that_is_missing_is_noticed(tmp_path, place):
    write_runs(tmp_path)
    paths = sorted(tmp_path.glob("*.segment"))
    assert len(paths) > 2
    paths[place].unlink()
    assert [fault.path for fault in contents(tmp_path)[1]] == [paths[place]]


def test_pages_that_a_power_cut_left_behind_are_noticed(tmp_path):
    """The disk can hold any mix of the states that a segment's pages have had."""
    journal, states = Journal(tmp_path, "0" * 16, preface=False), []
    for _ in range(12):
        with Run(journal, pb.Start(instance={"sense": pb.SENSE_MIN}), Budget()) as run:
            for step in range(150):
                run.report(-step)
                states += [min(tmp_path.glob("*.segment")).read_bytes()] if step % 50 == 9 else []
    journal.close()
    (path,) = tmp_path.glob("*.segment")
    (whole, _), last = contents(tmp_path), path.read_bytes()
    for state in states:
        for page in range(0, len(last.rstrip(b"\0")), 4096):
            path.write_bytes(last[:page] + state[page : page + 4096] + last[page + 4096 :])
            found, faults = contents(tmp_path)
            assert set(found) <= set(whole)
            assert found == whole or any(fault.loses_results for fault in faults)


@given(st.lists(STEPS, max_size=25))
def test_a_reader_gets_everything_once_wherever_it_pauses(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("journal")
    journal, drain = Journal(folder, "owner", preface=False), Drain(folder)
    trackers, written, read = [Tracker(journal, 1.0, None, time.perf_counter_ns) for _ in range(3)], [], []
    for step, which, size in [*steps, ("read", 0, 0)]:
        if step == "message":
            written.append(bytes([size % 251]) * size)
            journal.message(written[-1])
        for _ in range(size * (step == "events")):
            n, trace = len(written), trackers[which].trace
            written.append((trace.run, journal.count(trace), (n, 1, -n, n)))
            trackers[which].offer(objective=-n, bound=n, evaluations=1, seconds=n)
        read += flat(drain.items()) if step == "read" else []
    journal.close()
    assert read == written
